package mask

import (
	"bytes"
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
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_*_sk", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx",
		"credentials.json", "credentials.toml", "client_secret*.json", "service-account*.json", "service_account*.json",
		"secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", "master.key", ".bash_history", ".zsh_history",
		".credentials.json", ".env~", "#.env*",
	}
	// Every file in these directories is a secret.
	secretFolders = []string{".ssh", ".aws", ".gnupg", ".kube", ".azure"}
	// Files that are secrets only in their directory.
	secretPaths = []string{"*/.docker/config.json", "*/git/credentials", "*/.cargo/credentials", "*/.gem/credentials", "*/.m2/settings.xml"}
	// Installed packages ship such files as examples and test data, and a masked file cannot be removed. Only a
	// .env is masked there.
	packageFolders = []string{"node_modules", "site-packages"}
	// These hold a secret only if they hold a private key: tools need the certificates that share the names.
	keyNames = []string{"*.pem", "*.key"}
	// These look like secrets and are meant to be read.
	publicNames = []string{"*.example", "*.sample", "*.template", "*.dist", "*.pub", "go.env"}
)

// CredentialDirs are the directories below a home that hold its owner's keys and sessions.
func CredentialDirs() []string {
	return append(slices.Clone(secretFolders),
		".docker", ".password-store", ".pki", ".terraform.d", ".mozilla", ".thunderbird", ".local/share/keyrings",
		".claude", ".codex", ".gemini", ".config/github-copilot", ".config/gcloud", ".config/gh", ".config/hub", ".config/op", ".config/rclone", ".config/containers",
		".config/google-chrome", ".config/chromium", "Library/Keychains")
}

func named(name string, patterns []string) bool {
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
	none reason = iota
	usual
	// ifKey is usual, if the file holds a private key.
	ifKey
	// asked is by the user's own glob, and so holds for a file that git tracks.
	asked
	special
	gitConfig
)

// reasonFor goes by a file's path from the workspace's root.
func (o *Options) reasonFor(rel string) reason {
	name, why := path.Base(rel), none
	switch {
	case matches(o.Mask, rel):
		why = asked
	case named(name, publicNames), name != ".env" && inFolder(rel, packageFolders):
	case named(name, secretNames), inFolder(rel, secretFolders), named("/"+rel, secretPaths):
		why = usual
	case named(name, keyNames):
		why = ifKey
	}
	if why != none && matches(o.Unmask, rel) {
		return none
	}
	return why
}

func inFolder(rel string, folders []string) bool {
	for folder := range strings.SplitSeq(path.Dir(rel), "/") {
		if slices.Contains(folders, folder) {
			return true
		}
	}
	return false
}

// anchorGlobs lets a glob be a path as the shell completes it: absolute, or from the current directory. In doubt both
// readings mask, and one unmasks.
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
	return slices.ContainsFunc([]string{path.Join(o.Workspace.Root, glob), path.Join(o.Workspace.Dir, glob), glob}, func(at string) bool {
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

// scrubGitConfig returns a git configuration without the passwords in its URLs and the headers that CI systems
// leave there.
func scrubGitConfig(config []byte) []byte {
	var out []byte
	for line := range bytes.Lines(config) {
		key, _, isSetting := bytes.Cut(bytes.ToLower(line), []byte("="))
		if isSetting && named(string(bytes.TrimSpace(key)), []string{"extraheader", "helper", "*pass", "*password", "*token"}) {
			continue
		}
		for _, scheme := range []string{"http://", "https://"} {
			before, rest, _ := bytes.Cut(line, []byte(scheme))
			authority, _, _ := bytes.Cut(rest, []byte("/"))
			if at := bytes.LastIndexByte(authority, '@'); at >= 0 {
				line = slices.Concat(before, []byte(scheme), rest[at+1:])
			}
		}
		out = append(out, line...)
	}
	return out
}
