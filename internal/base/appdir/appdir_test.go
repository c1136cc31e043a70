package appdir

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestState(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for _, test := range []struct{ own, xdg, want string }{
		{"/own", "/xdg", "/own"},
		{"", "/xdg", "/xdg/nestbox"},
		{"", "relative", "/home/me/.local/state/nestbox"},
	} {
		t.Setenv("NESTBOX_STATE_DIR", test.own)
		t.Setenv("XDG_STATE_HOME", test.xdg)
		if got, err := State(); got != test.want || err != nil {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestMakePrivate(t *testing.T) {
	for before, after := range map[os.FileMode]os.FileMode{0o755: 0o700, os.ModeSticky | 0o777: os.ModeSticky | 0o777} {
		dir := t.TempDir()
		if err := os.Chmod(dir, before); err != nil {
			t.Fatal(err)
		}
		refused := MakePrivate(dir) != nil
		if info, err := os.Stat(dir); err != nil || info.Mode() != os.ModeDir|after || refused != (before == after) {
			t.Errorf("a directory of mode %v: refused %v, then %v, %v", before, refused, info, err)
		}
	}
}

func TestSupportWithoutAHomeFollowsNoLink(t *testing.T) {
	shared, elsewhere := t.TempDir(), t.TempDir()
	t.Setenv("HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("TMPDIR", shared)
	name := filepath.Join(shared, fmt.Sprintf("nestbox-%d", os.Getuid()))
	if err := os.Symlink(elsewhere, name); err != nil {
		t.Fatal(err)
	}
	if dir, err := Support(); err == nil {
		t.Errorf("a link led to %s", dir)
	}
	if err := os.Remove(name); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if dir, err := Support(); err != nil || filepath.Base(dir) != filepath.Base(name) {
			t.Errorf("got %q, %v", dir, err)
		}
	}
}
