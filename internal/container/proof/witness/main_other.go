//go:build !linux

package witness

import (
	"errors"
	"io"
)

// Main fails: containers are Linux.
func Main([]string, io.Writer) error { return errors.ErrUnsupported }
