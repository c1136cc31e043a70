package guestsetup

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestConcealLeavesWhatTheUserCanRead(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]fs.FileMode{
		"open": 0o644, "owner": 0o600, "group": 0o640, "closed/open": 0o644, "etc/open": 0o644,
	} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0) != nil ||
			os.Chmod(path, mode) != nil {
			t.Fatal("cannot write", name)
		}
	}
	if os.Chmod(dir, 0o755) != nil || os.Chmod(dir+"/closed", 0o744) != nil {
		t.Fatal("cannot set the modes")
	}
	c := Conceal{
		UID: uint32(os.Getuid() + 1), GID: uint32(os.Getgid()), Dirs: []string{dir},
		Emptied: []string{dir + "/etc", dir + "/missing"},
	}
	if err := c.apply(); err != nil {
		t.Fatal(err)
	}
	var left []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		left = append(left, name)
		return err
	})
	if want := []string{".", "closed", "etc", "group", "open"}; err != nil || !slices.Equal(left, want) {
		t.Errorf("%q is left (%v), want %q", left, err, want)
	}
}
