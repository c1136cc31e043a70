// Package guestcopy is the program that runs in a container to write or read the files of a volume, and the format of
// the stream in which they travel. Package volume is its counterpart on the host.
package guestcopy

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// WriteArgs returns the arguments with which Main applies the stream on its stdin to dir.
func WriteArgs(dir string) []string { return []string{"write", dir} }

// ReadArgs returns the arguments with which Main prints the changes from lower to dir, and then empties each directory
// of discard. An empty lower stands for an empty directory. Its stdin is a SkipList.
func ReadArgs(dir, lower string, discard ...string) []string {
	return append([]string{"read", dir, lower}, discard...)
}

// MeasureArgs is ReadArgs for a stream in which no file but a .gitignore has its content.
func MeasureArgs(dir, lower string) []string { return []string{"measure", dir, lower} }

// SkipList returns the input that makes a read pass over the paths.
func SkipList(paths []string) io.Reader { return strings.NewReader(strings.Join(paths, "\x00")) }

// Main runs the program, with arguments from WriteArgs, ReadArgs or MeasureArgs.
func Main(args []string, stdin io.Reader, stdout io.Writer) error {
	switch {
	case len(args) == 2 && args[0] == "write":
		return write(args[1], NewReader(stdin))
	case len(args) >= 3 && (args[0] == "read" || args[0] == "measure"):
		if err := read(args[1], args[2], args[0] == "measure", stdin, stdout); err != nil {
			return err
		}
		for _, dir := range args[3:] {
			empty(dir)
		}
		return nil
	}
	return errors.New("wrong arguments")
}

func read(dir, lower string, measure bool, stdin io.Reader, stdout io.Writer) error {
	skipList, err := io.ReadAll(stdin)
	if err != nil {
		return err
	}
	cp := comparer{stream: NewWriter(stdout), skip: map[string]bool{}, measure: measure}
	for path := range strings.SplitSeq(string(skipList), "\x00") {
		cp.skip[path] = true
	}
	if err = cp.readDir(dir, lower, ""); err == nil {
		err = cp.stream.Add(Change{Kind: Touched, Path: Clock, Time: time.Now()}, nil)
	}
	return errors.Join(err, cp.stream.Close())
}

// empty ignores errors, since whatever stays is removed with its volume.
func empty(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		_ = safefs.RemoveAll(filepath.Join(dir, entry.Name()))
	}
}
