package editor

import (
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

const (
	// historyTail is how many bytes are read from the end of a history file.
	historyTail = 1 << 20
	// maxStored is the longest line that is written to it. A longer entry lasts for the conversation.
	maxStored = 256 << 10
	// quoted starts a line that holds an entry as a Go string, in version 1 of that form. Any other line is an entry
	// as it stands. No such line starts with white space.
	quoted = "\t1\t"
)

// History is what was entered before, oldest first. It is a convenience: the editor works if its file does not.
type History struct {
	path    string
	entries []string
}

// OpenHistory reads the file at path, to which Add then appends.
func OpenHistory(path string) *History {
	h := &History{path: path}
	for line := range strings.Lines(readTail(path)) {
		entry := strings.TrimRight(line, " \r\n")
		if rest, found := strings.CutPrefix(entry, quoted); found {
			entry, _ = strconv.Unquote(rest)
		}
		h.keep(clean(entry))
	}
	return h
}

func readTail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, tooShort := file.Seek(-historyTail, io.SeekEnd)
	data, _ := io.ReadAll(io.LimitReader(file, historyTail))
	text := textfile.Lenient(data)
	if tooShort == nil {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

// Add appends an entry, unless it is blank or repeats the last one.
func (h *History) Add(entry string) {
	if !h.keep(entry) {
		return
	}
	if entry != strings.TrimSpace(entry) || strings.Contains(entry, "\n") {
		entry = quoted + strconv.Quote(entry)
	}
	if len(entry) > maxStored {
		return
	}
	if file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = file.WriteString(entry + "\n")
		_ = file.Close()
	}
}

func (h *History) keep(entry string) bool {
	if n := len(h.entries); strings.TrimSpace(entry) == "" || n > 0 && h.entries[n-1] == entry {
		return false
	}
	h.entries = append(h.entries, entry)
	return true
}
