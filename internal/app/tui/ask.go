package tui

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

var (
	// screen is held while a question is open, so that progress does not scroll it away.
	screen sync.Mutex
	// onScreen is the live tree, if there is one. screen guards it.
	onScreen *live
)

// CanAsk reports whether a person can be asked: nestbox has a controlling terminal and is in its foreground.
func CanAsk() bool {
	tty, err := openTerminal()
	if err == nil {
		_ = tty.Close()
	}
	return err == nil
}

func openTerminal() (*os.File, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP); err != nil || group != unix.Getpgrp() {
		_ = tty.Close()
		return nil, errors.New("nestbox is in the background")
	}
	return tty, nil
}

// Ask puts a question on the controlling terminal, whatever stdin and stdout are, and returns the line typed.
// Questions come one at a time. What was typed before a question appeared is not its answer.
func Ask(ctx context.Context, question string) (string, error) {
	screen.Lock()
	defer screen.Unlock()
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	tty, err := openTerminal()
	if err != nil {
		return "", fmt.Errorf("there is no terminal to ask at: %w", err)
	}
	defer tty.Close()
	fd := int(tty.Fd())
	// The question takes the tree's place.
	if onScreen != nil {
		onScreen.paint(nil)
	}
	if err := discardInput(fd); err != nil {
		return "", err
	}
	if _, err := io.WriteString(tty, strings.TrimRight(Safe(question), " ")+" "); err != nil {
		return "", err
	}
	answer, err := readLine(ctx, fd)
	if err != nil {
		_, _ = io.WriteString(tty, "\n")
	}
	return strings.TrimSpace(answer), err
}

// readLine polls, so that no read is left behind to swallow the next line when ctx ends.
func readLine(ctx context.Context, fd int) (string, error) {
	// The mode belongs to this opening of the terminal alone.
	if err := unix.SetNonblock(fd, true); err != nil {
		return "", err
	}
	var line []byte
	for !bytes.ContainsAny(line, "\r\n") {
		var buf [256]byte
		switch n, err := unix.Read(fd, buf[:]); {
		case n > 0:
			line = append(line, buf[:n]...)
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			return "", cmp.Or(err, io.EOF)
		default:
			select {
			case <-ctx.Done():
				return "", context.Cause(ctx)
			case <-time.After(30 * time.Millisecond):
			}
		}
	}
	return string(line), nil
}
