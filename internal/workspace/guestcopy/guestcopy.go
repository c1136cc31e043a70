// Package guestcopy is the program that runs in a container to write or read the files of a volume, and the format of
// the stream in which they travel. Package volume is its counterpart on the host.
package guestcopy

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// WriteArgs returns the arguments with which Main applies the stream on its stdin to dir. It prints the paths of the
// Held files that it has not found, each with a NUL after it.
func WriteArgs(dir string) []string { return []string{"write", dir} }

// ReadArgs returns the arguments with which Main prints the changes from lower to dir, and then empties each directory
// of discard. An empty lower stands for an empty directory. Its stdin is a Request.
func ReadArgs(dir, lower string, discard ...string) []string {
	return append([]string{"read", dir, lower}, discard...)
}

// MeasureArgs is ReadArgs for a stream in which no file but a .gitignore has its content.
func MeasureArgs(dir, lower string) []string { return []string{"measure", dir, lower} }

// Remote makes the program fit for a slow link: its input and the stream that it prints are compressed, and content
// that the other side has does not travel.
type Remote struct {
	// Stash, unless empty, is a directory that keeps content for later containers.
	Stash string
	// Generation chooses a part of Stash. Those with lower numbers are removed.
	Generation int
	// Sources are directories that never change.
	Sources []string
}

// Args returns arguments of Main with these options.
func (r Remote) Args(args []string) []string {
	return slices.Concat([]string{"remote", r.Stash, strconv.Itoa(r.Generation)}, r.Sources, []string{"--"}, args)
}

// Main runs the program, with arguments from WriteArgs, ReadArgs, MeasureArgs, Patch.Args or Remote.Args.
func Main(args []string, stdin io.Reader, stdout io.Writer) error {
	end := slices.Index(args, "--")
	if end < 3 || end == len(args)-1 || args[0] != "remote" {
		return run(args, holdings{}, stdin, stdout)
	}
	var held holdings
	if args[1] != "" {
		generation, _ := strconv.Atoi(args[2])
		held = openHoldings(Remote{Stash: args[1], Generation: generation, Sources: args[3:end]})
	}
	args = args[end+1:]
	return Decompress(stdin, func(input io.Reader) error {
		if args[0] == "write" {
			return run(args, held, input, stdout)
		}
		return Compress(stdout, func(output io.Writer) error { return run(args, held, input, output) })
	})
}

func run(args []string, held holdings, stdin io.Reader, stdout io.Writer) error {
	switch {
	case len(args) == 2 && args[0] == "write":
		if err := write(args[1], NewReader(stdin), held, stdout); err != nil {
			return err
		}
		// A checksum may follow the last entry.
		_, err := io.Copy(io.Discard, stdin)
		return err
	case len(args) == 5 && args[0] == "patch":
		size, _ := strconv.ParseInt(args[3], 10, 64)
		return Patch{From: args[2], Bytes: size, To: args[4]}.apply(args[1], stdin)
	case len(args) >= 3 && (args[0] == "read" || args[0] == "measure"):
		cp := comparer{stream: NewWriter(stdout), held: held, measure: args[0] == "measure"}
		if err := cp.read(args[1], args[2], stdin); err != nil {
			return err
		}
		for _, dir := range args[3:] {
			empty(dir)
		}
		return nil
	}
	return errors.New("wrong arguments")
}

func (cp *comparer) read(dir, lower string, request io.Reader) error {
	err := cp.takeRequest(request)
	if err != nil {
		return err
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
