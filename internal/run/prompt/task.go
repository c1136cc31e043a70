package prompt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// MaxTask bounds a task together with its input. It is about half a million tokens.
const MaxTask = 2 << 20

var errTooLong = fmt.Errorf("the task and its input are over the limit of %d MiB; "+
	"put the input in a file of the workspace and name that file in the task", MaxTask>>20)

// ReadInput reads piped text, and stops as soon as it is too long.
func ReadInput(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxTask+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read stdin: %w", err)
	}
	if isBinary(data) {
		return nil, fmt.Errorf("stdin is binary data (%s), which a model cannot read as text; "+
			"convert it, or put it in a file of the workspace and name that file in the task",
			http.DetectContentType(data))
	}
	if len(data) > MaxTask {
		return nil, errTooLong
	}
	return data, nil
}

// isBinary lets through a log with a stray NUL, and names with a NUL after each.
func isBinary(data []byte) bool {
	_, err := textfile.DecodeLossy(data)
	nuls := bytes.Count(data, []byte{0})
	return bytes.HasPrefix(data, []byte("%PDF-")) || err != nil && nuls > 1 && (!utf8.Valid(data) || nuls > len(data)/3)
}

// JoinTask returns the task. Either part may be empty.
func JoinTask(words string, input []byte) (string, error) {
	text := strings.ToValidUTF8(words, "\uFFFD")
	piped := strings.TrimRight(textfile.Lenient(input), "\n")
	switch {
	case strings.TrimSpace(text) == "":
		text = piped
	case piped != "":
		text += "\n\n" + piped
	}
	return text, CheckTask(text)
}

// CheckTask refuses a task that is empty or too long.
func CheckTask(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("the task is empty; give it in quotes, or pipe it in")
	}
	if len(text) > MaxTask {
		return errTooLong
	}
	return nil
}
