package archive

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxIdle is how long an archive that no run uses is kept.
const maxIdle = 30 * 24 * time.Hour

// Clean removes all archives, unless a run has the Store open. It returns how many bytes that has freed.
func Clean() (freed int64, err error) {
	s, err := locate()
	if err != nil {
		return 0, err
	}
	if alone, err := s.inUse.TryLock(); !alone {
		return 0, err
	}
	defer s.Close()
	for _, file := range s.list() {
		freed += file.Size()
	}
	return freed, os.RemoveAll(s.dir)
}

// list returns the directory's files, the latest first.
func (s *Store) list() (files []fs.FileInfo) {
	entries, _ := os.ReadDir(s.dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}

// prune keeps the archives that were used last and fit the room together, and removes every other file. What cannot be
// removed is tried again by the next run.
func (s *Store) prune(room int64) {
	files, sizes, kept := s.list(), map[string]int64{}, map[string]bool{}
	for _, file := range files {
		sizes[file.Name()] = file.Size()
	}
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), indexSuffix) || time.Since(file.ModTime()) > maxIdle {
			continue
		}
		a := s.readIndex(filepath.Join(s.dir, file.Name()))
		if a == nil {
			continue
		}
		needs, size := []string{file.Name()}, int64(0)
		for _, e := range a.Entries {
			if name := e.Piece + pieceSuffix; !kept[name] {
				needs, size = append(needs, name), size+sizes[name]
			}
		}
		if size <= room {
			room -= size
			for _, name := range needs {
				kept[name] = true
			}
		}
	}
	for _, file := range files {
		if !kept[file.Name()] {
			_ = os.Remove(filepath.Join(s.dir, file.Name()))
		}
	}
}
