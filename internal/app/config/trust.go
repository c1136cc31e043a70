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

func trustFile(dotEnvPath string) (string, error) {
	state, err := appdir.State()
	return filepath.Join(state, "trust", digest(dotEnvPath)+".json"), err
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

func (e dotEnv) storeTrust() error {
	path, err := trustFile(e.path)
	if err != nil {
		return err
	}
	data, err := json.Marshal(e.record())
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

// Trust records the user's trust in the .env of a directory, and says what that allows.
func Trust(workspace string) (string, error) {
	dir, err := locate.Resolve(workspace)
	if err != nil {
		return "", fmt.Errorf("cannot use the directory %q: %w", workspace, err)
	}
	env := readDotEnv(dir)
	if !env.hasKey() || env.url.text != "" && env.key.text == "" || env.badURL {
		reason := fmt.Sprintf("there is nothing to trust: %s must give NESTBOX_API_KEY, "+
			"and may give NESTBOX_BASE_URL", env.path)
		return "", errors.New(strings.Join(append(env.warnings, reason), "\n"))
	}
	effect := "its key and model now win over your configuration file"
	if env.url.text != "" {
		effect = "tasks and code from this directory may go to " + redactURL(env.url.text)
	}
	return fmt.Sprintf("trusted %s: %s", env.path, effect), env.storeTrust()
}

// Untrust forgets any trust in the .env of a directory, and says so.
func Untrust(workspace string) (string, error) {
	dir, err := locate.Resolve(workspace)
	if err != nil {
		return "", fmt.Errorf("cannot use the directory %q: %w", workspace, err)
	}
	dotEnvPath := filepath.Join(dir, ".env")
	path, err := trustFile(dotEnvPath)
	if err == nil {
		err = os.Remove(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return dotEnvPath + " is not trusted", nil
}
