package docker

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image"
)

// guestToMount returns the file on the engine's machine that containers get as their guest, or "" for the image's own.
func (e *Engine) guestToMount() string {
	// Under a FUSE driver each container reads its image's files anew, through a process of the engine's. The guest
	// starts much sooner from a file of the host's, whose pages all share.
	if e.local && strings.HasPrefix(e.info.Driver, "fuse") {
		if file, err := guestFile(e.guest); err == nil {
			return file
		}
	}
	return e.onWorker.Guest
}

// guestForImages is zero on a worker, whose images would otherwise carry the guest to other workers once more.
func (e *Engine) guestForImages() image.Binary {
	if e.onWorker.Guest != "" {
		return image.Binary{}
	}
	return e.guest
}

// guestFile returns a copy of the guest that no container can write, as one could the program itself.
func guestFile(guest image.Binary) (string, error) {
	dir, err := appdir.Support()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, fmt.Sprintf("guest-%.24s", guest.ID))
	// The time tells a copy that is still in use from those of older builds.
	if now := time.Now(); os.Chtimes(path, now, now) != nil {
		if err := copyProgram(guest.Path, path); err != nil {
			return "", err
		}
	}
	// This fails on a file system that is mounted noexec.
	return path, unix.Access(path, unix.X_OK)
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	pending, err := renameio.NewPendingFile(to,
		renameio.WithStaticPermissions(0o555), renameio.WithTempDir(filepath.Dir(to)))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := io.Copy(pending, source); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// removeOldGuestFiles may be called only while no run is live. It also removes the sockets of guests that never
// started.
func removeOldGuestFiles() {
	dir, err := appdir.Support()
	if err != nil {
		return
	}
	offers, _ := filepath.Glob(filepath.Join(dir, container.HandoverPrefix+"*"))
	for _, offer := range offers {
		if info, err := os.Stat(offer); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.RemoveAll(offer)
		}
	}
	files, _ := filepath.Glob(filepath.Join(dir, "guest-*"))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && time.Since(info.ModTime()) > imageAge {
			_ = os.Remove(file)
		}
	}
}
