package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/agent"
)

// Images is the directory that holds the pictures of one run. Events name a picture by its hash and have no Data.
type Images string

// ImagesOf returns the pictures of the journal at path.
func ImagesOf(path string) Images { return Images(filepath.Join(filepath.Dir(path), "images")) }

// Images returns the pictures of the Writer's run.
func (w *Writer) Images() Images { return ImagesOf(w.file.Name()) }

// path checks the name, which may come from a container or from anyone's journal.
func (dir Images) path(image agent.Image) (string, error) {
	_, err := hex.DecodeString(image.SHA256)
	if err != nil || len(image.SHA256) != 2*sha256.Size ||
		image.MediaType != "image/png" && image.MediaType != "image/jpeg" {
		return "", errors.New("that is not the name of a PNG or JPEG picture")
	}
	return filepath.Join(string(dir), image.SHA256+"."+strings.TrimPrefix(image.MediaType, "image/")), nil
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Save stores a picture unless it is there already, and returns it as an event has it.
func (dir Images) Save(image agent.Image) (agent.Image, error) {
	data := image.Data
	image.SHA256, image.Data = hashOf(data), nil
	path, err := dir.path(image)
	if err != nil {
		return image, err
	}
	if _, err = os.Stat(path); err != nil {
		if err = os.MkdirAll(string(dir), 0o700); err == nil {
			err = renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(string(dir)))
		}
	}
	if err != nil {
		return image, fmt.Errorf("cannot store a picture: %w; free some space, or set NESTBOX_STATE_DIR", err)
	}
	return image, nil
}

// Load returns a picture with its Data. It fails for one that has been removed or changed.
func (dir Images) Load(image agent.Image) (agent.Image, error) {
	path, err := dir.path(image)
	if err == nil {
		image.Data, err = os.ReadFile(path)
	}
	if err == nil && hashOf(image.Data) != image.SHA256 {
		err = fmt.Errorf("%s has been changed", path)
	}
	return image, err
}

// Share gives dir those of the pictures that another run still has, so that they outlast that run.
func (dir Images) Share(from Images, images []agent.Image) error {
	for _, image := range images {
		loaded, err := from.Load(image)
		if err != nil {
			continue
		}
		source, _ := from.path(image)
		target, _ := dir.path(image)
		// A link saves the space. Where there can be none, Save makes a copy.
		if os.MkdirAll(string(dir), 0o700) == nil {
			_ = os.Link(source, target)
		}
		if _, err := dir.Save(loaded); err != nil {
			return err
		}
	}
	return nil
}

// PruneImages removes the pictures of the runs that ended over maxAge ago, and of those in discard. It returns how many
// it has removed.
func PruneImages(stateDir string, maxAge time.Duration, discard []string) (removed int, err error) {
	ids, err := IDs(stateDir)
	for _, id := range ids {
		path := Path(stateDir, id)
		info, statErr := os.Stat(path)
		if statErr != nil || time.Since(info.ModTime()) <= maxAge && !slices.Contains(discard, id) || Live(path) {
			continue
		}
		entries, problem := os.ReadDir(string(ImagesOf(path)))
		if problem == nil {
			problem = os.RemoveAll(string(ImagesOf(path)))
		}
		if problem == nil {
			removed += len(entries)
		} else if !errors.Is(problem, fs.ErrNotExist) {
			err = errors.Join(err, problem)
		}
	}
	return removed, err
}
