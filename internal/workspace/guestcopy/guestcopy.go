// Package guestcopy is the program that runs in a container to write or read the files of a volume, and the format of
// the stream in which they travel. Package volume is its counterpart on the host.
package guestcopy

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// WriteArgs returns the arguments with which Main applies the stream on its stdin to dir.
func WriteArgs(dir string) []string { return []string{"write", dir} }

// ReadArgs returns the arguments with which Main prints the changes from lower to dir, and then empties each directory
// of discard. An empty lower stands for an empty directory.
func ReadArgs(dir, lower string, discard ...string) []string {
	return append([]string{"read", dir, lower}, discard...)
}

// Main runs the program, with arguments from WriteArgs or ReadArgs.
func Main(args []string, stdin io.Reader, stdout io.Writer) error {
	switch {
	case len(args) == 2 && args[0] == "write":
		return write(args[1], NewReader(stdin))
	case len(args) >= 3 && args[0] == "read":
		stream := NewWriter(stdout)
		err := readDir(stream, args[1], args[2], "")
		if err == nil {
			err = stream.Add(Change{Kind: Touched, Path: Clock, Time: time.Now()}, nil)
		}
		if err := errors.Join(err, stream.Close()); err != nil {
			return err
		}
		for _, dir := range args[3:] {
			empty(dir)
		}
		return nil
	}
	return errors.New("wrong arguments")
}

// empty ignores errors, since whatever stays is removed with its volume.
func empty(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		_ = safefs.RemoveAll(filepath.Join(dir, entry.Name()))
	}
}
