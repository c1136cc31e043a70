package environment

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// storeVersion is that of the files that this package keeps. One with another version counts as missing, which only
// costs the work again.
const storeVersion = 1

type stored[T any] struct {
	V     int `json:"v"`
	Value T   `json:"value"`
}

// load returns the zero value for a file that is missing or damaged.
func load[T any](path string) (value T) {
	var file stored[T]
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &file) == nil && file.V == storeVersion {
		return file.Value
	}
	return value
}

func save[T any](path string, value T) error {
	data, err := json.Marshal(stored[T]{storeVersion, value})
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// lock keeps other runs from the work whose result goes to path. It tells the user if it has to wait.
func (m *Maker) lock(ctx context.Context, path, work string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if free, _ := lock.TryLock(); !free {
		m.notice("waiting for another run to finish the same %s", work)
		_, err := lock.TryLockContext(ctx, 50*time.Millisecond)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return nil, fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
		}
	}
	return func() { _ = lock.Close() }, nil
}
