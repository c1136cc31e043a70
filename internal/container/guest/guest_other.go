//go:build !linux

package guest

import "errors"

// Run fails: containers run Linux.
func Run() error { return errors.New("the guest runs on Linux only") }
