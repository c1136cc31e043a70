package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// checkLines rates each line of JSON. A line that cannot be rated gets an error in its place, so that the output
// lines up with the input.
func checkLines(in io.Reader, out *json.Encoder, rate func(string) checked) error {
	type badLine struct {
		Error string `json:"error"`
		Line  int    `json:"line"`
	}
	var failed error
	lines := bufio.NewReader(in)
	for number := 1; ; number++ {
		line, readErr := textfile.ReadLine(lines, textfile.MaxRecord)
		if errors.Is(readErr, textfile.ErrLongLine) {
			return usageError(fmt.Errorf(
				`line %d: %w; write each command on a line of its own, as {"command": "ls"}`, number, readErr))
		} else if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("cannot read stdin: %w", readErr)
		}
		var row struct {
			Command *string `json:"command"`
		}
		var err error
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		switch {
		case len(line) == 0:
		case json.Unmarshal(line, &row) != nil || row.Command == nil:
			err = out.Encode(badLine{`not a JSON object with a string in "command"`, number})
			if failed == nil {
				failed = usageError(fmt.Errorf(
					`line %d is the first that could not be rated; write each as {"command": "ls"}`, number))
			}
		default:
			err = out.Encode(rate(*row.Command))
		}
		if err != nil {
			return err
		} else if readErr != nil {
			return failed
		}
	}
}
