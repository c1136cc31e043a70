package gitfilter

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// lfs keeps objects where git-lfs does, so that an image's own git-lfs works on them too.
type lfs struct {
	// own is the store that new objects go to.
	own string
	// stores also has those of the repositories whose objects git borrows. The user's is among them.
	stores                   []string
	skipSmudge, allowMissing bool
}

func newLFS(gitDir string, options []string) *lfs {
	l := &lfs{own: filepath.Join(gitDir, "lfs"), allowMissing: slices.Contains(options, AllowMissing)}
	l.skipSmudge = slices.Contains(options, SkipSmudge) ||
		slices.Contains([]string{"1", "true", "on", "yes"}, strings.ToLower(os.Getenv("GIT_LFS_SKIP_SMUDGE")))
	l.stores = []string{l.own}
	alternates, _ := os.ReadFile(filepath.Join(gitDir, "objects/info/alternates"))
	for line := range strings.Lines(string(alternates)) {
		l.stores = append(l.stores, filepath.Join(filepath.Dir(strings.TrimSpace(line)), "lfs"))
	}
	return l
}

// find returns the path of an object, or "".
func (l *lfs) find(p Pointer) string {
	for _, store := range l.stores {
		path := filepath.Join(store, "objects", p.Name())
		if info, err := os.Stat(path); err == nil && info.Size() == p.Size {
			return path
		}
	}
	return ""
}

func (l *lfs) clean(_ string, content io.Reader) (io.ReadCloser, error) {
	start, err := io.ReadAll(io.LimitReader(content, MaxPointer))
	if _, isPointer := ParsePointer(start); isPointer || len(start) == 0 || err != nil {
		return fromBytes(start), err
	}
	spool, hash := io.Discard, sha256.New()
	temp, err := l.createTemp()
	if err == nil {
		defer os.Remove(temp.Name())
		defer temp.Close()
		spool = temp
	} else if !errors.Is(err, syscall.EROFS) {
		// In a read-only git directory, git can only be comparing.
		return nil, err
	}
	size, err := io.Copy(io.MultiWriter(spool, hash), io.MultiReader(bytes.NewReader(start), content))
	p := Pointer{ID: hex.EncodeToString(hash.Sum(nil)), Size: size}
	if err == nil && temp != nil && l.find(p) == "" {
		path := filepath.Join(l.own, "objects", p.Name())
		if err = errors.Join(temp.Chmod(0o644), temp.Close(), os.MkdirAll(filepath.Dir(path), 0o755)); err == nil {
			err = os.Rename(temp.Name(), path)
		}
	}
	return fromBytes(p.text()), err
}

func (l *lfs) createTemp() (*os.File, error) {
	dir := filepath.Join(l.own, "tmp")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "")
}

func (l *lfs) smudge(_ string, content io.Reader) (io.ReadCloser, error) {
	// A file that was committed before LFS tracked it is no pointer.
	data, err := io.ReadAll(content)
	p, isPointer := ParsePointer(data)
	if err != nil || !isPointer || l.skipSmudge {
		return fromBytes(data), err
	}
	switch path := l.find(p); {
	case p.extended:
		return nil, errors.New("it needs an LFS extension, which cannot run in the sandbox")
	case p.Size == 0:
		return fromBytes(nil), nil
	case path != "":
		return openVerified(path, p)
	case l.allowMissing:
		return fromBytes(data), nil
	}
	return nil, fmt.Errorf("its LFS object %.12s is not in the sandbox, and git downloads none here; "+
		"run `git lfs fetch` for this commit on the host, or set GIT_LFS_SKIP_SMUDGE=1 to check out the pointer", p.ID)
}

func openVerified(path string, p Pointer) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, io.NewSectionReader(file, 0, p.Size))
	if err == nil && hex.EncodeToString(hash.Sum(nil)) != p.ID {
		err = fmt.Errorf("its LFS object %.12s is damaged; run `git lfs fsck` on the host", p.ID)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
