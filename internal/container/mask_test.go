package container

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyTheRuntimesStubIsRemoved(t *testing.T) {
	for mode, left := range map[fs.FileMode]int{0o755: 1, 0o644: 2} {
		root := t.TempDir()
		secret := filepath.Join(root, "a", "b", ".env")
		create := func(content string) {
			err := errors.Join(os.MkdirAll(filepath.Dir(secret), 0o755), os.WriteFile(secret, []byte(content), mode))
			if err != nil {
				t.Fatal(err)
			}
		}
		create("secret")
		mask := Mount{Target: "/w/a/b/.env", Masks: Inodes{File: inode(secret)}}
		masks, err := findMasks([]Mount{{Source: root, Target: "/w"}, mask})
		if err = errors.Join(err, os.Rename(root+"/a", root+"/moved")); err != nil {
			t.Fatal(err)
		}
		create("")
		err = checkMasks(masks)
		if entries, _ := os.ReadDir(root); !errors.Is(err, ErrMoved) || len(entries) != left {
			t.Errorf("with an empty file of mode %v: got %v, and %v is left", mode, err, entries)
		}
	}
}

func TestAStubInThePlaceOfADeletedDirectoryIsRemoved(t *testing.T) {
	root := t.TempDir()
	secret := filepath.Join(root, "a", "b", ".env")
	create := func(content string) error {
		return errors.Join(os.MkdirAll(filepath.Dir(secret), 0o755), os.WriteFile(secret, []byte(content), 0o755))
	}
	err := create("secret")
	mask := Mount{Target: "/w/a/b/.env", Masks: Inodes{File: inode(secret)}}
	masks, findErr := findMasks([]Mount{{Source: root, Target: "/w"}, mask})
	defer holdMasked(masks)()
	if err := errors.Join(err, findErr, os.RemoveAll(root+"/a"), create("")); err != nil {
		t.Fatal(err)
	}
	err = checkMasks(masks)
	if entries, _ := os.ReadDir(root); !errors.Is(err, ErrMoved) || len(entries) > 0 {
		t.Errorf("got %v, and %v is left", err, entries)
	}
}
