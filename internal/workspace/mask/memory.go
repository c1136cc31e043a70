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

func (t *Tracker) loadMemory() error {
	if t.options.Memory == "" {
		return nil
	}
	data, err := os.ReadFile(t.options.Memory)
	var stored memory
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil || stored.V != memoryVersion {
		return fmt.Errorf("cannot read the masks of earlier runs; upgrade nestbox, or delete %s", t.options.Memory)
	}
	for _, file := range stored.Files {
		name := filepath.Base(file.Path)
		t.earlier[name] = append(t.earlier[name], file)
	}
	return nil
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
	data, err := json.Marshal(memory{V: memoryVersion, Files: slices.Collect(maps.Values(t.remember))})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(t.options.Memory), 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(t.options.Memory, data, 0o600, renameio.WithTempDir(filepath.Dir(t.options.Memory)))
	}
	if err != nil {
		return fmt.Errorf("cannot record the masks: %w", err)
	}
	t.saved = len(t.remember)
	return nil
}
