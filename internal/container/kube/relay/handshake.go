package relay

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

//go:embed exec.sh
var execScript string

// Command returns what an exec must run for Handshake.
func Command() []string { return []string{"/bin/sh", "-c", execScript} }

// ErrGone says that the worker's end of the link has died.
var ErrGone = errors.New("nestbox's relay in it has died")

// Handshake is the host's part until the process of Command carries the link. If the worker has no relay yet, it gets
// the Bundle for its machine, as uname names that. progress is called whenever something has moved.
func Handshake(process io.ReadWriter, bundle func(machine string) ([]byte, error), progress func()) error {
	line, err := readLine(process)
	if machine, needs := strings.CutPrefix(line, "need "); needs && err == nil {
		progress()
		var archive []byte
		if archive, err = bundle(machine); err != nil {
			return err
		}
		// A process that ends with much of its input unread never takes the rest. Closing it ends the upload.
		go upload(process, archive, progress)
		line, err = readLine(process)
	}
	switch {
	case err != nil:
		return err
	case line == gone:
		return ErrGone
	case line != ready:
		return fmt.Errorf("the worker answered %.80q", line)
	}
	return nil
}

func upload(process io.Writer, archive []byte, progress func()) {
	if _, err := fmt.Fprintln(process, len(archive)); err != nil {
		return
	}
	for part := range slices.Chunk(archive, 64<<10) {
		if _, err := process.Write(part); err != nil {
			return
		}
		progress()
	}
}

// readLine reads no further than the line's end.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); len(line) < 200; line = append(line, b[0]) {
		if _, err := io.ReadFull(r, b); err != nil || b[0] == '\n' {
			return string(line), err
		}
	}
	return string(line), nil
}
