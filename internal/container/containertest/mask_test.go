package containertest_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

func inodeOf(t *testing.T, path string) uint64 {
	info, err := os.Lstat(path)
	if err != nil {
		t.Fatal(err)
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

func TestNothingRunsUnlessAMaskLiesOnItsFile(t *testing.T) {
	needHostFiles(t)
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, b engine) {
		x := openBox(t, b, container.Options{Image: containertest.Busybox(t)})
		secret, empty := filepath.Join(x.dir, "secret"), filepath.Join(tempDir(t), "empty")
		writeFile(t, secret, "hunter")
		writeFile(t, empty, "")
		right := container.Inodes{File: inodeOf(t, secret), Dir: inodeOf(t, x.dir)}
		masked := func(target string, inodes container.Inodes) container.Spec {
			mask := container.Mount{Source: empty, Target: target, ReadOnly: true, Masks: inodes}
			mounts := append(slices.Clone(x.mounts), mask)
			return container.Spec{Script: "cat secret; touch ran", Dir: x.dir, Mounts: mounts}
		}
		for name, spec := range map[string]container.Spec{
			"the host finds no file":            masked(filepath.Join(x.dir, "gone", "secret"), right),
			"the host finds another file":       masked(secret, container.Inodes{File: right.File + 1, Dir: right.Dir}),
			"the guest finds another directory": masked(secret, container.Inodes{File: right.File, Dir: right.Dir + 1}),
		} {
			// gVisor has inode numbers of its own, so only the host can check.
			if b.gVisor && strings.HasPrefix(name, "the guest") {
				continue
			}
			if _, err := x.try(t.Context(), spec); !errors.Is(err, container.ErrMoved) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if entries, _ := os.ReadDir(x.dir); len(entries) != 1 {
			t.Errorf("the directory holds %v", entries)
		}
		x.run(t, masked(secret, right)).want(t, 0, "")
	})
}
