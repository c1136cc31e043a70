package mask

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

const memoryVersion = 1

// memory is the format of the file Options.Memory. It lists the files that were masked because of the directory that
// they were in. A command can rename that directory, and the next run must still recognise the file.
type memory struct {
	V     int          `json:"v"`
	Files []remembered `json:"files"`
}

// remembered is a file as it was first masked. No command can change its name or its inode.
type remembered struct {
	Path  string `json:"path"`
	Inode uint64 `json:"inode"`
}

// MemoryIn returns the usual Options.Memory, in a workspace's part of the state directory.
func MemoryIn(workspaceState string) string { return filepath.Join(workspaceState, "masks.json") }

func readMemory(path string) ([]remembered, error) {
	data, err := os.ReadFile(path)
	var stored memory
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil || stored.V != memoryVersion {
		return nil, fmt.Errorf("cannot read the masks of earlier runs; upgrade nestbox, or delete %s", path)
	}
	return stored.Files, nil
}

func writeMemory(path string, files []remembered) error {
	data, err := json.Marshal(memory{V: memoryVersion, Files: files})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
	if err != nil {
		return fmt.Errorf("cannot record the masks: %w", err)
	}
	return nil
}

// MoveMemory adds what one Options.Memory holds to another, for a workspace that has moved from one root to another.
func MoveMemory(oldMemory, newMemory, from, to string) error {
	moved, err := readMemory(oldMemory)
	if len(moved) == 0 {
		return err
	}
	files, err := readMemory(newMemory)
	if err != nil {
		return err
	}
	for _, file := range moved {
		if rel, inside := strings.CutPrefix(file.Path, from+"/"); inside {
			file.Path = filepath.Join(to, rel)
		}
		if !slices.Contains(files, file) {
			// Of two entries for one file the first counts, which must be the older.
			files = slices.Insert(files, 0, file)
		}
	}
	return writeMemory(newMemory, files)
}

func (t *Tracker) loadMemory() error {
	if t.options.Memory == "" {
		return nil
	}
	files, err := readMemory(t.options.Memory)
	for _, file := range files {
		name := filepath.Base(file.Path)
		t.earlier[name] = append(t.earlier[name], file)
	}
	return err
}

// movedSinceMasked reports whether an earlier run masked the file under another path.
func (t *Tracker) movedSinceMasked(path string) bool {
	for _, file := range t.earlier[filepath.Base(path)] {
		if st, err := safefs.Lstat(path); err == nil && st.Inode == file.Inode {
			t.remember[file.Inode] = file
			return file.Path != path
		}
	}
	return false
}

// saveMemory is called before any command can run with new masks.
func (t *Tracker) saveMemory() error {
	if t.options.Memory == "" || len(t.remember) == t.saved {
		return nil
	}
	if err := writeMemory(t.options.Memory, slices.Collect(maps.Values(t.remember))); err != nil {
		return err
	}
	t.saved = len(t.remember)
	return nil
}
