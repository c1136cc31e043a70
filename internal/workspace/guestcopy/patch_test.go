package guestcopy

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPatchNeedsTheDirectoryAsItWasLeft(t *testing.T) {
	apply := func(p Patch, dir, name string) error {
		var stream bytes.Buffer
		w := NewWriter(&stream)
		err := w.Add(Change{Kind: File, Path: name, Mode: 0o644, Size: 4}, strings.NewReader("text"))
		return errors.Join(err, w.Close(), Main(p.Args(dir), &stream, nil))
	}
	reboot := func(dir string) error {
		return errors.Join(os.RemoveAll(dir+"/seal/one"), os.Mkdir(dir+"/seal/one", 0o755))
	}
	for name, c := range map[string]struct {
		happens func(dir string) error
		applies bool
	}{
		"nothing":       {func(string) error { return nil }, true},
		"a reboot":      {reboot, true},
		"a power cut":   {func(dir string) error { return errors.Join(reboot(dir), os.Truncate(dir+"/a", 0)) }, false},
		"another write": {func(dir string) error { return apply(Patch{To: "other"}, dir, "a") }, false},
	} {
		dir := t.TempDir()
		if err := errors.Join(apply(Patch{To: "one"}, dir, "a"), c.happens(dir)); err != nil {
			t.Fatal(err)
		}
		err := apply(Patch{From: "one", Bytes: 4, To: "two"}, dir, "b")
		files, _ := filepath.Glob(dir + "/[ab]")
		if (err == nil) != c.applies || (len(files) == 2) != c.applies {
			t.Errorf("after %s: %v, and the files are %q", name, err, files)
		}
	}
}
