package hostroot

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// allowed lists what is copied from the host even though the machine has generated or
// edited it, directories with all that they hold. addPristine finds the rest.
// An entry belongs here only if tools fail without it and it is no place for a
// secret. That rules out pip.conf, npmrc, gitconfig, environment and profile.d.
var allowed = []string{
	// Finding programs and libraries.
	"etc/alternatives", "etc/ld.so.cache", "etc/ld.so.conf", "etc/ld.so.conf.d", "etc/ld-musl-*.path", "etc/shells",

	// Which system this is.
	"etc/os-release", "etc/lsb-release", "etc/debian_version", "etc/alpine-release", "etc/arch-release",
	"etc/fedora-release", "etc/redhat-release", "etc/system-release",

	// Tables that the C library and common tools look things up in.
	"etc/localtime", "etc/timezone", "etc/locale.alias", "etc/services", "etc/protocols", "etc/rpc",
	"etc/mime.types", "etc/magic", "etc/magic.mime", "etc/terminfo", "etc/inputrc", "etc/fonts", "etc/papersize",

	// Manual pages.
	"etc/manpath.config", "etc/man_db.conf", "etc/man.conf", "etc/groff",

	// Certificate authorities, where Debian, Fedora, Arch and SUSE keep them.
	"etc/ssl/certs", "etc/ssl/cert.pem", "etc/ssl/ca-bundle.pem", "etc/ssl/openssl.cnf",
	"etc/pki/tls/certs", "etc/pki/tls/cert.pem", "etc/pki/tls/openssl.cnf", "etc/pki/tls/openssl.d",
	"etc/pki/ca-trust/extracted", "etc/pki/java/cacerts", "etc/crypto-policies/back-ends",
	"etc/ca-certificates/extracted", "var/lib/ca-certificates",

	// Parts of language installs that distributions move out of /usr.
	"etc/java*", "etc/maven/m2.conf", "etc/maven/logging", "etc/m2.conf", "etc/python3*/sitecustomize.py",
	"etc/R/ldpaths", "etc/R/Makeconf", "etc/R/Renviron", "etc/clang",

	// Catalogs that packages register themselves in.
	"etc/xml", "etc/sgml", "var/lib/xml-core", "var/lib/sgml-base", "etc/texmf/web2c", "etc/texmf/ls-R",
}

// generatedDirs hold what packages install or generate outside /usr. They are too large to copy, and are mounted.
var generatedDirs = []string{
	"var/lib/texmf", "var/lib/ghc", "var/lib/gems", "var/lib/aspell", "var/lib/ispell",
}

// secretNames are left out wherever they occur.
var secretNames = []string{"private", "settings.xml", "*.key", "*.password", "*.p12", "*.pfx"}

func hasSecretName(name string) bool { return matchesAny(secretNames, path.Base(name)) }

func matchesAny(patterns []string, name string) bool {
	for _, pattern := range patterns {
		if ok, _ := path.Match(pattern, name); ok {
			return true
		}
	}
	return false
}

// holdsSecret catches what careless administration leaves in allowed files: a
// key beside its certificate, or a password in Java's or OpenSSL's settings.
func holdsSecret(data []byte) bool {
	if bytes.Contains(data, []byte("PRIVATE KEY-----")) {
		return true
	}
	for line := range bytes.Lines(data) {
		key, value, ok := bytes.Cut(line, []byte("="))
		if !ok || len(bytes.TrimSpace(value)) == 0 {
			continue
		}
		name := strings.ToLower(string(bytes.TrimSpace(key)))
		// In every stock openssl.cnf, challengePassword is the text of a prompt.
		if strings.HasSuffix(name, "password") && !strings.ContainsAny(name[:1], "#;") && name != "challengepassword" {
			return true
		}
	}
	return false
}

// expand returns the names under root that patterns stand for, in a stable
// order. Only a pattern's second element may have a wildcard, and the first must
// then be etc, so that one listing serves all. The names need not exist.
func expand(root string, patterns []string) []string {
	etc, _ := os.ReadDir(filepath.Join(root, "etc"))
	var names []string
	for _, pattern := range patterns {
		if !strings.Contains(pattern, "*") {
			names = append(names, pattern)
			continue
		}
		wildcard, rest, _ := strings.Cut(strings.TrimPrefix(pattern, "etc/"), "/")
		for _, entry := range etc {
			if ok, _ := path.Match(wildcard, entry.Name()); ok {
				names = append(names, path.Join("etc", entry.Name(), rest))
			}
		}
	}
	return names
}

// holdsFile reports whether there is more than directories below dir.
func holdsFile(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		found = err == nil && !entry.IsDir()
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
