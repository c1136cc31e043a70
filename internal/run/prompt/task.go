package prompt

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// MaxTask bounds a task together with its input. It is about half a million tokens.
const MaxTask = 2 << 20

var errTooLong = fmt.Errorf("the task and its input are over the limit of %d MiB; "+
	"put the input in a file of the workspace and name that file in the task", MaxTask>>20)

// ReadInput reads piped input, and stops as soon as it is too long.
func ReadInput(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxTask+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read stdin: %w", err)
	}
	if len(data) > MaxTask {
		return nil, errTooLong
	}
	return data, nil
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
