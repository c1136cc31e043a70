package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const placeVersion = 1

// place is the format of the file beside a journal that says where the run's workspace is, if not where RunStart says.
type place struct {
	V         int    `json:"v"`
	Workspace string `json:"workspace"`
	Identity  string `json:"identity,omitempty"`
}

func placePath(journal string) string { return filepath.Join(filepath.Dir(journal), "workspace.json") }

// Relocate notes where a run's workspace is. The journal stays as it is.
func Relocate(stateDir, run, root, identity string) error {
	data, err := json.Marshal(place{V: placeVersion, Workspace: root, Identity: identity})
	if err != nil {
		return err
	}
	path := placePath(Path(stateDir, run))
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// Relocated returns the start of the journal at path with the Workspace and the Identity that hold today.
func Relocated(path string, start *RunStart) (*RunStart, error) {
	data, err := os.ReadFile(placePath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return start, nil
	} else if err != nil {
		return nil, err
	}
	var now place
	if json.Unmarshal(data, &now) != nil || now.V != placeVersion || !filepath.IsAbs(now.Workspace) {
		return nil, fmt.Errorf("cannot read %s; upgrade nestbox, or delete that file", placePath(path))
	}
	moved := *start
	moved.Workspace, moved.Identity = now.Workspace, now.Identity
	return &moved, nil
}
