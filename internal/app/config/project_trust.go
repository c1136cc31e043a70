package config

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
)

// projectTrust is the stored form of the user's trust in the files of one workspace.
type projectTrust struct {
	V    int    `json:"v"`
	Path string `json:"path"`
	// Files are by their paths.
	Files map[string]fileTrust `json:"files"`
}

type fileTrust struct {
	// Digest covers what the file asked for, and Context the files that its build copied.
	Digest  string `json:"digest"`
	Context string `json:"context,omitempty"`
	// Scripts are those of the request.
	Scripts map[string]string `json:"scripts,omitempty"`
}

// readProjectTrust takes a record that cannot be read for no trust.
func readProjectTrust(root string) projectTrust {
	var stored projectTrust
	path, err := trustFile(filepath.Join(root, workspaceFile))
	if err == nil {
		data, _ := os.ReadFile(path)
		err = json.Unmarshal(data, &stored)
	}
	if err != nil || stored.V != 1 || stored.Path != root || stored.Files == nil {
		return projectTrust{V: 1, Path: root, Files: map[string]fileTrust{}}
	}
	return stored
}

// ownBuild returns the build that a request leads to, or nil.
func (r *request) ownBuild() *dockerfile.Build {
	if r.image != nil {
		return r.image.build
	}
	return r.build
}

func (r *request) storeTrust(root string) error {
	trust := fileTrust{Digest: digest(r.lines...), Scripts: r.scripts}
	if build := r.ownBuild(); build != nil {
		files, err := build.List(context.Background(), nil)
		if err != nil {
			return err
		}
		trust.Context = files.Digest()
	}
	record := readProjectTrust(root)
	record.Files[r.path] = trust
	return writeTrust(filepath.Join(root, workspaceFile), record)
}

// distrust says why a request is not trusted, to follow the name of its file. It is "" for one that is.
func (r *request) distrust(root string) string {
	stored, known := readProjectTrust(root).Files[r.path]
	changed := r.changedScript(stored)
	switch {
	case !known:
		return "you have not trusted"
	case stored.Digest == digest(r.lines...) && changed != "":
		return fmt.Sprintf("names the script %q, which has changed since you trusted it", changed)
	case stored.Digest == digest(r.lines...):
		return ""
	case r.image != nil || r.build != nil && r.build.Path != r.path:
		return "has changed since you trusted it, or names a file that has"
	}
	return "has changed since you trusted it"
}

// changedScript returns the name of a script that is new, edited or gone, or "".
func (r *request) changedScript(stored fileTrust) string {
	for _, name := range sorted.Union(slices.Collect(maps.Keys(r.scripts)), slices.Collect(maps.Keys(stored.Scripts))) {
		if r.scripts[name] != stored.Scripts[name] {
			return name
		}
	}
	return ""
}

// remedy follows the name of a file that is not trusted.
func (r *request) remedy(root string) string {
	return fmt.Sprintf(", which %s; read it, then run `nestbox config trust %s` or give --trust",
		r.distrust(root), r.name)
}

// decide reports whether a request is trusted, and asks the user if they have not said. A build that is trusted from
// the record is held to the files that it had then.
func (r *request) decide(root string, in Input) (bool, error) {
	if in.Trust {
		return true, nil
	}
	if why := r.distrust(root); why != "" && in.ConfirmProject != nil {
		yes, err := in.ConfirmProject(fmt.Sprintf("%s, which %s, asks for:\n%s\nTrust it until this changes?",
			r.path, why, r.shown()))
		if err == nil && yes {
			err = r.storeTrust(root)
		}
		if err != nil {
			return false, err
		}
	}
	stored := readProjectTrust(root).Files[r.path]
	if build := r.ownBuild(); build != nil {
		build.Trusted = cmp.Or(stored.Context, "nothing")
	}
	return stored.Digest == digest(r.lines...) && r.changedScript(stored) == "", nil
}

// trustProject records the user's trust in what a file asks for, and shows it.
func trustProject(root, name string) (string, error) {
	var r *request
	var err error
	switch {
	case filepath.Base(name) == workspaceFile:
		r, err = readRequest(root, Settings())
	case namesFile(name):
		r, err = readImage(root, value{text: name, source: "config trust"})
	default:
		err = fmt.Errorf("cannot trust %q; name .env, %s, devcontainer or the path of a Dockerfile",
			name, workspaceFile)
	}
	if err != nil {
		return "", err
	} else if len(r.lines) == 0 {
		return "", fmt.Errorf("%w: %s asks for nothing; `nestbox config` shows what is wrong with it, if anything",
			errNothingToTrust, r.path)
	}
	return fmt.Sprintf("trusted %s, until this changes:\n%s", r.path, r.shown()), r.storeTrust(root)
}
