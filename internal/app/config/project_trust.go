package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// projectTrust is the stored form of the user's trust in the files of one workspace.
type projectTrust struct {
	V    int    `json:"v"`
	Path string `json:"path"`
	// Files are by their paths.
	Files map[string]fileTrust `json:"files"`
}

type fileTrust struct {
	// Digest covers what the file asked for.
	Digest string `json:"digest"`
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

func (r request) storeTrust(root string) error {
	record := readProjectTrust(root)
	record.Files[r.path] = fileTrust{Digest: digest(r.lines...)}
	return writeTrust(filepath.Join(root, workspaceFile), record)
}

// distrust says why a request is not trusted, to follow the name of its file. It is "" for one that is.
func distrust(root string, r request) string {
	switch stored, known := readProjectTrust(root).Files[r.path]; {
	case !known:
		return "you have not trusted"
	case stored.Digest != digest(r.lines...):
		return "has changed since you trusted it"
	}
	return ""
}

// decide reports whether a request is trusted, and asks the user if they have not said.
func decide(root string, r request, in Input) (bool, error) {
	why := distrust(root, r)
	if in.Trust || why == "" || in.ConfirmProject == nil {
		return in.Trust || why == "", nil
	}
	yes, err := in.ConfirmProject(fmt.Sprintf("%s, which %s, asks for:\n%s\nTrust it until this changes?",
		r.path, why, r.shown()))
	if err != nil || !yes {
		return false, err
	}
	return true, r.storeTrust(root)
}

// trustProject records the user's trust in what a file asks for, and shows it.
func trustProject(root, name string) (string, error) {
	r := readRequest(root, Settings())
	if filepath.Base(name) != workspaceFile {
		return "", fmt.Errorf("cannot trust %q; name .env or %s", name, workspaceFile)
	} else if len(r.lines) == 0 {
		return "", fmt.Errorf("%w: %s asks for nothing; `nestbox config` shows what is wrong with it, if anything",
			errNothingToTrust, r.path)
	}
	return fmt.Sprintf("trusted %s, until this changes:\n%s", r.path, r.shown()), r.storeTrust(root)
}
