package service

import (
	"fmt"
	"strings"
	"sync"
)

// logSize fits in one result.
const logSize = 32 << 10

// Log keeps the end of a service's output. It is safe for concurrent use.
type Log struct {
	mu    sync.Mutex
	tail  []byte
	total int64
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total += int64(len(p))
	l.tail = append(l.tail, p...)
	if len(l.tail) > 2*logSize {
		l.tail = l.tail[:copy(l.tail, l.tail[len(l.tail)-logSize:])]
	}
	return len(p), nil
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := string(l.tail[max(len(l.tail)-logSize, 0):])
	if dropped := l.total - int64(len(text)); dropped > 0 {
		text = fmt.Sprintf("[%d earlier bytes dropped]\n%s", dropped, text)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Tail returns the last lines.
func (l *Log) Tail(lines int) string {
	all := strings.Split(strings.TrimRight(l.String(), "\n"), "\n")
	return strings.Join(all[max(len(all)-lines, 0):], "\n")
}
