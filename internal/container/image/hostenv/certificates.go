package hostenv

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// BundlePath is where an image has the certificates.
const BundlePath = protocol.Root + "/certificates.pem"

const maxCertificateFile = 16 << 20

// otherVariables name authorities too. Commands need no value for them, since their tools also read one of
// protocol.BundleVariables.
var otherVariables = []string{"npm_config_cafile", "NPM_CONFIG_CAFILE", "CONDA_SSL_VERIFY", "GIT_SSL_CAPATH"}

// SystemBundles are where distributions keep their authorities, relative to /etc.
var SystemBundles = []string{
	"ssl/certs/ca-certificates.crt", "pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"ca-certificates/extracted/tls-ca-bundle.pem", "ssl/ca-bundle.pem", "ssl/cert.pem",
}

// Authorities are the certificate authorities that the user's variables name. The zero value is none.
type Authorities struct {
	// paths are files, and directories of files.
	paths []string
	// Stamp changes when they do.
	Stamp string
}

// FindAuthorities reads no file, so it is cheap enough for every start.
func FindAuthorities() (a Authorities) {
	paths := filepath.SplitList(os.Getenv("SSL_CERT_DIR"))
	for _, name := range slices.Concat(protocol.BundleVariables(), otherVariables) {
		paths = append(paths, os.Getenv(name))
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !slices.Contains(a.paths, path) {
			a.paths = append(a.paths, path)
			a.Stamp += fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return a
}

// Env points every tool at BundlePath, if there are any authorities.
func (a Authorities) Env() (env []string) {
	for _, name := range protocol.BundleVariables() {
		if len(a.paths) > 0 {
			env = append(env, name+"="+BundlePath)
		}
	}
	return env
}

// Bundle returns the authorities together with the image's own, or the host's if the image has none. It holds
// certificates alone, though their files may have keys too.
func (a Authorities) Bundle(imageBundle []byte) []byte {
	texts := [][]byte{imageBundle}
	var paths []string
	for _, path := range a.paths {
		paths = append(paths, path)
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(path, entry.Name()))
		}
	}
	for _, name := range SystemBundles {
		if len(imageBundle) == 0 {
			paths = append(paths, "/etc/"+name)
		}
	}
	for _, path := range paths {
		texts = append(texts, []byte(textfile.Lenient(readRegular(path, maxCertificateFile))))
	}
	var bundle []byte
	seen := map[string]bool{}
	for _, text := range texts {
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if (block.Type == "CERTIFICATE" || block.Type == "TRUSTED CERTIFICATE") && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
			}
		}
	}
	return bundle
}
