package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// trustRecord is the stored form of the user's trust in one .env. Anything but an exact match is no trust.
type trustRecord struct {
	V    int    `json:"v"`
	Path string `json:"path"`
	// Digest covers the path, the URL and the keys.
	Digest string `json:"digest"`
}

func (e dotEnv) record() trustRecord {
	// OPENAI_API_KEY stands in for a missing NESTBOX_API_KEY. Other keys add their variables, which choose a server.
	parts := []string{e.path, e.url.text, cmp.Or(e.key.text, e.keys.of(openAI()).text)}
	for _, k := range e.keys {
		if k.preset.Name != model.OpenAI {
			parts = append(parts, k.variable+"="+k.text)
		}
	}
	return trustRecord{V: 1, Path: e.path, Digest: digest(parts...)}
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

func trustFile(trusted string) (string, error) {
	state, err := appdir.State()
	return filepath.Join(state, "trust", digest(trusted)+".json"), err
}

func (e dotEnv) trusted() bool {
	path, err := trustFile(e.path)
	if err != nil || !e.hasKey() || e.badURL {
		return false
	}
	data, err := os.ReadFile(path)
	var stored trustRecord
	return err == nil && json.Unmarshal(data, &stored) == nil && stored == e.record()
}

func (e dotEnv) storeTrust() error { return writeTrust(e.path, e.record()) }

func writeTrust[T trustRecord | projectTrust](trusted string, record T) error {
	path, err := trustFile(trusted)
	if err != nil {
		return err
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err = appdir.MakePrivate(filepath.Dir(dir)); err == nil {
		err = appdir.MakePrivate(dir)
	}
	if err == nil {
		err = renameio.WriteFile(path, append(data, '\n'), 0o600, renameio.WithTempDir(dir))
	}
	if err != nil {
		return fmt.Errorf("cannot record the trust: %w; set NESTBOX_STATE_DIR to a directory of your own", err)
	}
	return nil
}

// trust records the user's trust in a .env, and says what that allows.
func (e dotEnv) trust() (string, error) {
	if !e.hasKey() || e.url.text != "" && e.key.text == "" || e.badURL {
		return "", fmt.Errorf("%w: %s", errNothingToTrust, strings.Join(append([]string{
			e.path + " must give NESTBOX_API_KEY, and may give NESTBOX_BASE_URL"}, e.warnings...), "\n"))
	}
	effect := "its key and model now win over your configuration file"
	if e.url.text != "" {
		effect = "tasks and code from this directory may go to " + redactURL(e.url.text)
	}
	return fmt.Sprintf("trusted %s: %s", e.path, effect), e.storeTrust()
}

var errNothingToTrust = errors.New("there is nothing to trust")

// Trust records the user's trust in the named file of a workspace, and says what that allows. Without a name it takes
// both .env and nestbox.yaml.
func Trust(workspace, name string) (string, error) {
	dir, root, err := trustDirs(workspace)
	if err != nil {
		return "", err
	}
	switch filepath.Clean(name) {
	case ".env":
		return readDotEnv(dir).trust()
	case ".":
	default:
		return trustProject(root, name)
	}
	ofEnv, envErr := readDotEnv(dir).trust()
	ofProject, projectErr := trustProject(root, workspaceFile)
	switch {
	case errors.Is(projectErr, errNothingToTrust):
		return ofEnv, envErr
	case errors.Is(envErr, errNothingToTrust):
		return ofProject, projectErr
	}
	return strings.TrimSpace(ofEnv + "\n" + ofProject), errors.Join(envErr, projectErr)
}

// Untrust forgets all trust in the files of a workspace, and says so.
func Untrust(workspace string) (string, error) {
	dir, root, err := trustDirs(workspace)
	if err != nil {
		return "", err
	}
	dotEnvPath := filepath.Join(dir, ".env")
	for _, trusted := range []string{dotEnvPath, filepath.Join(root, workspaceFile)} {
		path, err := trustFile(trusted)
		if err == nil {
			err = os.Remove(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return dotEnvPath + " is not trusted, nor is what the project asks for", nil
}

// trustDirs returns the directory whose .env is read, and the workspace's root. That is dir where there is none.
func trustDirs(workspace string) (dir, root string, err error) {
	if dir, err = locate.Resolve(workspace); err != nil {
		return "", "", fmt.Errorf("cannot use the directory %q: %w", workspace, err)
	}
	if root, _, err = locate.Locate(workspace); err != nil {
		root = dir
	}
	return dir, root, nil
}
