package guest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/guest/dirrename"
)

func (g *guest) spawn(
	path string, argv []string, dir string, env []string, s *streams, extra ...*os.File,
) (pid int, err error) {
	// A session of its own keeps `kill 0` away from the guest.
	attr := &syscall.ProcAttr{Dir: dir, Env: env, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: s.terminal}}
	for _, file := range append(s.child[:], extra...) {
		attr.Files = append(attr.Files, file.Fd())
	}
	if !g.mounts.HasRootlessOverlay() {
		return g.forkExec(path, argv, attr)
	}
	dirrename.Assist(func() { pid, err = g.forkExec(path, argv, attr) })
	return pid, err
}

func (g *guest) forkExec(path string, argv []string, attr *syscall.ProcAttr) (int, error) {
	// Not every engine is asked for this flag. It belongs to the thread, from which the command inherits it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("cannot keep it from gaining privileges: %w", err)
	}
	// The command inherits the highest score from its first instruction, so the kernel kills it, not the guest.
	if g.oomScore != nil {
		_, _ = g.oomScore.WriteAt([]byte("1000"), 0)
		defer func() { _, _ = g.oomScore.WriteAt(g.ownScore, 0) }()
	}
	// The command would inherit that they are ignored.
	setReserved(byDefault)
	defer setReserved(ignored)
	return syscall.ForkExec(path, argv, attr)
}

// lookPath searches the command's PATH, which is not the guest's.
func lookPath(name, pathList, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, entry := range filepath.SplitList(pathList) {
		path := filepath.Join(entry, name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if info, err := os.Stat(path); err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
	}
	return "", fs.ErrNotExist
}
