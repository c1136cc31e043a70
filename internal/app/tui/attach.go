package tui

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/nestbox/nestbox/sandbox"
)

// Attach puts the terminal on stdin in raw mode, for a command that takes it over. The channel has the window's size
// at first and after each change.
func Attach() (_ <-chan sandbox.WindowSize, restore func(), err error) {
	fd := int(os.Stdin.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, nil, err
	}
	resized, sizes, done := make(chan os.Signal, 1), make(chan sandbox.WindowSize), make(chan struct{})
	resized <- syscall.SIGWINCH
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			cols, rows, _ := term.GetSize(fd)
			select {
			case sizes <- sandbox.WindowSize{Rows: uint16(rows), Cols: uint16(cols)}:
			case <-done:
			}
		}
	}()
	return sizes, func() {
		signal.Stop(resized)
		close(resized)
		close(done)
		_ = term.Restore(fd, before)
	}, nil
}
