package guest

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"syscall"
)

// maxMonitored bounds the entries of a monitored directory. A larger one counts as changed.
const maxMonitored = 500

// monitor notes how a directory is now. untouched reports whether it still is, and is false if dir is empty.
func monitor(dir string) (untouched func() bool) {
	before := changeTimes(dir)
	return func() bool { return before != nil && maps.Equal(before, changeTimes(dir)) }
}

// changeTimes returns nil unless it has those of all that is in the directory. No command can set one.
func changeTimes(dir string) map[string]syscall.Timespec {
	if dir == "" {
		return nil
	}
	times := map[string]syscall.Timespec{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if len(times) == maxMonitored {
			return errors.ErrUnsupported
		}
		info, err := entry.Info()
		if err == nil {
			times[path] = info.Sys().(*syscall.Stat_t).Ctim
		}
		return err
	})
	if err != nil {
		return nil
	}
	return times
}
