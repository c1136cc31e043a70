package sandbox_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/wiring"
	"github.com/nestbox/nestbox/sandbox"
)

func inodeOf(t *testing.T, path string) uint64 {
	info, err := os.Lstat(path)
	if err != nil {
		t.Fatal(err)
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

func TestNothingRunsUnlessACoverLiesOnItsFile(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, b backend) {
		x := openBox(t, b, sandbox.Options{Image: containertest.Busybox(t)})
		secret, empty := filepath.Join(x.dir, "secret"), filepath.Join(tempDir(t), "empty")
		writeFile(t, secret, "hunter")
		writeFile(t, empty, "")
		right := wiring.Inodes{File: inodeOf(t, secret), Folder: inodeOf(t, x.dir)}
		covered := func(target string, covers wiring.Inodes) sandbox.Spec {
			cover := sandbox.Mount{Source: empty, Target: target, ReadOnly: true, Covers: covers}
			return sandbox.Spec{Script: "cat secret; touch ran", Dir: x.dir, Mounts: append(slices.Clone(x.mounts), cover)}
		}
		for name, spec := range map[string]sandbox.Spec{
			"the host finds no file":            covered(filepath.Join(x.dir, "gone", "secret"), right),
			"the host finds another file":       covered(secret, wiring.Inodes{File: right.File + 1, Folder: right.Folder}),
			"the guest finds another directory": covered(secret, wiring.Inodes{File: right.File, Folder: right.Folder + 1}),
		} {
			// gVisor has inode numbers of its own, so only the host can check.
			if b.gVisor && strings.HasPrefix(name, "the guest") {
				continue
			}
			if _, err := x.try(t.Context(), spec); !errors.Is(err, wiring.ErrMoved) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if entries, _ := os.ReadDir(x.dir); len(entries) != 1 {
			t.Errorf("the directory holds %v", entries)
		}
		x.run(t, covered(secret, right)).want(t, 0, "")
	})
}
