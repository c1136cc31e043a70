package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// maxNotes keeps the notes a small part of any context window.
const maxNotes = 32 << 10

// ReadNotes returns the user's standing notes and their path, which is in a directory that no container sees.
func ReadNotes() (notes, path string, err error) {
	dir, err := appdir.Config()
	if err != nil {
		return "", "", nil //nolint:nilerr // Without a home there are no notes.
	}
	path = filepath.Join(dir, "notes.md")
	if resolved, err := locate.Resolve(path); err == nil {
		path = resolved
	}
	data, more, err := locate.ReadFile(filepath.Dir(path), filepath.Base(path), maxNotes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", path, nil
	case more:
		return "", path, fmt.Errorf("%s is over %d KiB; shorten it", path, maxNotes>>10)
	case err == nil:
		notes, err = textfile.Decode(data)
	}
	if err != nil {
		return "", path, fmt.Errorf("cannot read your notes in %s: %w", path, err)
	}
	return strings.TrimSpace(notes), path, nil
}

// AddNote adds a line to the notes, and returns their path.
func AddNote(text string) (string, error) {
	notes, path, err := ReadNotes()
	notes = strings.TrimSpace(notes+"\n- "+text) + "\n"
	switch {
	case err != nil:
		return "", err
	case path == "":
		return "", errors.New("there is no home directory to keep notes in; set XDG_CONFIG_HOME")
	case len(notes) > maxNotes:
		return "", fmt.Errorf("%s would be over %d KiB; shorten it first", path, maxNotes>>10)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, renameio.WriteFile(path, []byte(notes), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
