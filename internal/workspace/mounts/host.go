package mounts

import (
	"os"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/workspace/mask"
)

// HostOptions returns the Options that keep the host's sensitive paths out of containers: nestbox's directories, the
// user's credentials and the engines' sockets.
func HostOptions(stateDir string, sockets []string) (Options, error) {
	hidden, err := appdir.Private(stateDir)
	options := Options{Hidden: hidden, Sockets: sockets}
	if home, err := os.UserHomeDir(); err == nil {
		for _, dir := range mask.CredentialDirs() {
			options.Private = append(options.Private, filepath.Join(home, dir))
		}
		// Earlier runs may have kept their journals in the default place.
		options.Private = append(options.Private, filepath.Join(home, ".local/state/nestbox"))
	}
	return options, err
}
