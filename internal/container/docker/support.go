package docker

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/nestbox/nestbox/internal/base/appdir"
)

// lockBuild keeps runs that start together from all building the same image.
func lockBuild(ctx context.Context, name string) (unlock func(), err error) {
	dir, err := appdir.Support()
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, name+".lock"))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for another run to build the %s image: %w", name, err)
	}
	return func() { _ = lock.Close() }, nil
}
