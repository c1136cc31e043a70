package gitsync

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

const (
	maxSmallFile = 1 << 20
	maxLargeFile = 512 << 20
	maxFiles     = 500_000
	maxDepth     = 64
)

// content is a regular file, read whole.
type content struct {
	data []byte
	// modified matters for an index: git rereads the files that are no older than it.
	modified   time.Time
	executable bool
}

func readContent(dir, name string, limit int64) (content, error) {
	data, st, err := safefs.ReadBelow(dir, name, limit)
	if err != nil {
		return content{}, err
	}
	return content{data, st.ModTime(), st.Perm()&0o100 != 0}, nil
}

func readFile(dir, name string, limit int64) ([]byte, error) {
	c, err := readContent(dir, name, limit)
	return c.data, err
}

// ignoreMissing drops the error of a file that does not exist.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func exists(dir, name string) bool {
	_, err := safefs.StatBelow(dir, name)
	return err == nil
}

func isDir(dir, name string) bool {
	st, err := safefs.StatBelow(dir, name)
	return err == nil && st.IsDir()
}

// walk visits the directories and regular files below dir/start, in no order and up to a bound. visit may return
// fs.SkipDir for a directory. What vanishes meanwhile is left out.
func walk(dir, start string, visit func(name string, st safefs.Stamp) error) error {
	left := maxFiles
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		stamps, err := safefs.ListBelow(dir, queue[0], left+1)
		if ignoreMissing(err) != nil {
			return err
		}
		left -= len(stamps)
		if left < 0 || strings.Count(queue[0], "/") > maxDepth {
			return fmt.Errorf("%s holds too many files or directories", dir)
		}
		for name, st := range stamps {
			if !st.IsDir() && !st.IsRegular() {
				continue
			}
			switch err := visit(name, st); {
			case errors.Is(err, fs.SkipDir):
			case ignoreMissing(err) != nil:
				return err
			case st.IsDir():
				queue = append(queue, name)
			}
		}
	}
	return nil
}
