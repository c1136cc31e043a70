package mask

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// The files that usually hold secrets. A pattern has at most one *.
var (
	secretNames = []string{
		".env", ".env.*", "*.env", ".envrc", ".dev.vars",
		".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".git-credentials", ".htpasswd", ".dockercfg",
		".s3cfg", ".boto", ".vault-token", ".terraformrc", "*.tfvars", "*.tfstate", "*.tfstate.backup", "kubeconfig",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_*_sk",
		"*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx",
		"credentials.json", "credentials.toml", "client_secret*.json", "service-account*.json", "service_account*.json",
		"secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", "master.key", ".bash_history", ".zsh_history",
		".credentials.json", ".env~", "#.env*",
	}
	// Every file in these directories is a secret.
	secretDirs = []string{".ssh", ".aws", ".gnupg", ".kube", ".azure"}
	// Files that are secrets only in their directory.
	secretPaths = []string{
		"*/.docker/config.json", "*/git/credentials", "*/.cargo/credentials", "*/.gem/credentials",
		"*/.m2/settings.xml",
	}
	// Installed packages ship such files as examples and test data, and a masked file cannot be removed. Only a
	// .env is masked there.
	packageDirs = []string{"node_modules", "site-packages"}
	// These hold a secret only if they hold a private key: tools need the certificates that share the names.
	keyNames = []string{"*.pem", "*.key"}
	// These look like secrets and are meant to be read.
	publicNames = []string{"*.example", "*.sample", "*.template", "*.dist", "*.pub", "go.env"}
)

// CredentialDirs are the directories below a home that hold its owner's keys and sessions.
func CredentialDirs() []string {
	return append(slices.Clone(secretDirs),
		".docker", ".password-store", ".pki", ".terraform.d", ".mozilla", ".thunderbird", ".local/share/keyrings",
		".claude", ".codex", ".gemini", ".config/github-copilot", ".config/gcloud", ".config/gh", ".config/hub",
		".config/op", ".config/rclone", ".config/containers", ".config/google-chrome", ".config/chromium",
		"Library/Keychains")
}

func matchesName(name string, patterns []string) bool {
	for _, pattern := range patterns {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		if name == pattern || wild && strings.HasPrefix(name, prefix) && strings.HasSuffix(name[len(prefix):], suffix) {
			return true
		}
	}
	return false
}

// reason says why a file is to be masked.
type reason int

const (
	noReason reason = iota
	// secretName is a name or a directory that usually holds secrets.
	secretName
	// keyName counts as secretName if the file holds a private key.
	keyName
	// userGlob is the user's own glob, which applies even to a file that git tracks.
	userGlob
	// specialFile is a socket or a FIFO.
	specialFile
	// gitConfig is a git configuration, which is shown without its credentials.
	gitConfig
)

// reasonFor judges a file by its path from the workspace's root alone.
func (o *Options) reasonFor(rel string) reason {
	name, why := path.Base(rel), noReason
	switch {
	case matches(o.Mask, rel):
		why = userGlob
	case matchesName(name, publicNames), name != ".env" && inDir(rel, packageDirs):
	case matchesName(name, secretNames), inDir(rel, secretDirs), matchesName("/"+rel, secretPaths):
		why = secretName
	case matchesName(name, keyNames):
		why = keyName
	}
	if why != noReason && matches(o.Unmask, rel) {
		return noReason
	}
	return why
}

func inDir(rel string, dirs []string) bool {
	for dir := range strings.SplitSeq(path.Dir(rel), "/") {
		if slices.Contains(dirs, dir) {
			return true
		}
	}
	return false
}

// anchorGlobs lets a glob be a path as the shell completes it: absolute, or from the current directory. If a glob could
// start at the root or at the current directory, Mask takes both, and Unmask only the root.
func (o *Options) anchorGlobs() {
	anchor := func(glob string) string {
		if strings.HasPrefix(glob, "./") || strings.HasPrefix(glob, "../") {
			glob = path.Join(o.Workspace.Dir, glob)
		}
		if rel, inside := strings.CutPrefix(glob, o.Workspace.Root+"/"); inside {
			return "/" + rel
		}
		return glob
	}
	masks, unmasks := o.Mask, o.Unmask
	o.Mask, o.Unmask = nil, nil
	for _, glob := range masks {
		o.Mask = append(o.Mask, glob, anchor(glob))
		if strings.Contains(glob, "/") && !path.IsAbs(glob) {
			o.Mask = append(o.Mask, anchor("./"+glob))
		}
	}
	o.Mask = slices.Compact(o.Mask)
	for _, glob := range unmasks {
		o.Unmask = append(o.Unmask, anchor(glob))
	}
}

// exists reports whether a glob without wildcards names something in the workspace.
func (o *Options) exists(glob string) bool {
	candidates := []string{path.Join(o.Workspace.Root, glob), path.Join(o.Workspace.Dir, glob), glob}
	return slices.ContainsFunc(candidates, func(at string) bool {
		_, err := os.Lstat(at)
		return err == nil && locate.Within(at, o.Workspace.Root)
	})
}

// matches reports whether a glob names the path or a directory above it. As in .gitignore, a glob without a slash
// matches a name at any depth, and any other starts at the root.
func matches(globs []string, rel string) bool {
	for _, glob := range globs {
		glob = strings.TrimSuffix(glob, "/")
		anywhere := !strings.Contains(glob, "/")
		glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
		for at := rel; at != "."; at = path.Dir(at) {
			if doublestar.MatchUnvalidated(glob, at) || anywhere && doublestar.MatchUnvalidated(glob, path.Base(at)) {
				return true
			}
		}
	}
	return false
}
