package mounts

import (
	"os"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/workspace/mask"
)

// HostOptions returns the Options that keep this machine's own affairs out of containers: nestbox's directories, the
// user's credentials and the engines' sockets.
func HostOptions(stateDir string, sockets []string) (Options, error) {
	hidden, err := appdir.Private(stateDir)
	options := Options{Hidden: hidden, Sockets: sockets}
	if home, err := os.UserHomeDir(); err == nil {
		for _, folder := range mask.CredentialDirs() {
			options.Private = append(options.Private, filepath.Join(home, folder))
		}
		// Earlier runs may have kept their journals in the default place.
		options.Private = append(options.Private, filepath.Join(home, ".local/state/nestbox"))
	}
	return options, err
}
