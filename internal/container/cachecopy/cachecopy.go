// Package cachecopy is the program that copies a workspace's cache in a container, on an engine that cannot lay an
// overlay over it.
package cachecopy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/docker/go-units"
	"github.com/otiai10/copy"
)

// MaxBytes is the size of the largest cache that is copied. Every agent at work has a copy of its own.
const MaxBytes = 4 << 30

// Report is what Main prints, as JSON.
type Report struct {
	// Problem says why there is no whole copy.
	Problem string
}

// Main copies one directory into another. It gives up when stdin ends, since the host has then gone.
func Main(from, to string, stdin io.Reader, stdout io.Writer) error {
	done := make(chan error, 2)
	go func() { done <- copyDir(from, to, MaxBytes) }()
	go func() {
		_, _ = io.Copy(io.Discard, stdin)
		done <- errors.New("the host has gone")
	}()
	var report Report
	if err := <-done; err != nil {
		report.Problem = err.Error()
	}
	return json.NewEncoder(stdout).Encode(report)
}

func copyDir(from, to string, maxBytes int64) error {
	if err := checkSize(from, maxBytes); err != nil {
		return err
	}
	return copy.Copy(from, to, copy.Options{
		// Tools go by the times, to tell what is stale.
		PreserveTimes: true,
		Skip: func(info os.FileInfo, _, _ string) (bool, error) {
			return info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe) != 0, nil
		},
	})
}

func checkSize(dir string, maxBytes int64) error {
	var size int64
	return filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		size += info.Size()
		if size > maxBytes {
			return fmt.Errorf("it is over %s; `nestbox clean --cache` empties it", units.BytesSize(float64(maxBytes)))
		}
		return nil
	})
}
