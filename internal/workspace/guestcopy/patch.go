package guestcopy

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// Patch is a write to a directory that outlasts the run. The directory has a seal only between two writes, so the host
// can tell that it is as the last one has left it.
type Patch struct {
	// From is the seal that the directory must have, and Bytes the size of its files and links. Without a From, the
	// directory is emptied first.
	From  string
	Bytes int64
	// To is the seal that it gets.
	To string
}

// Args returns the arguments with which Main applies the stream on its stdin to dir, or fails before it changes a file.
func (p Patch) Args(dir string) []string {
	return []string{"patch", dir, p.From, strconv.FormatInt(p.Bytes, 10), p.To}
}

// apply keeps the seal as the directory seal/NAME/BOOT, where BOOT says since when the machine has been up.
func (p Patch) apply(dir string, stream io.Reader) error {
	seals := filepath.Join(dir, "seal")
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	boot := strings.TrimSpace(string(id))
	if p.From != "" {
		if _, err := os.Lstat(filepath.Join(seals, p.From)); err != nil {
			return err
		}
		// Nothing is synced, so a machine that went down may have left files short.
		_, err := os.Lstat(filepath.Join(seals, p.From, boot))
		if (err != nil || boot == "") && sizeOf(dir) != p.Bytes {
			return errors.New("the files are incomplete")
		}
	}
	if err := safefs.RemoveAll(seals); err != nil {
		return err
	}
	if p.From == "" {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			err = errors.Join(err, safefs.RemoveAll(filepath.Join(dir, entry.Name())))
		}
		if err != nil {
			return err
		}
	}
	if err := write(dir, NewReader(stream), holdings{}, io.Discard); err != nil {
		return err
	}
	return os.MkdirAll(filepath.Join(seals, p.To, boot), 0o755)
}

// sizeOf adds up the files and links below dir, and passes over what it cannot read.
func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() {
			st, _ := safefs.Lstat(path)
			size += st.Size
		}
		return nil
	})
	return size
}
