package hostroot

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// layoutVersion must rise whenever Files gives something else for the same
// host, unless the change is to the allowed list, which is hashed.
const layoutVersion = 2

// witnesses are files that reveal changes deep inside allowed directories, which do not touch the
// directory itself: the files that people edit or tools regenerate, and the package
// databases for the rest.
var witnesses = []string{
	"etc/ssl/certs/ca-certificates.crt", "etc/ssl/certs/java/cacerts",
	"etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "etc/ca-certificates/extracted/tls-ca-bundle.pem",
	"etc/java*/security", "etc/java*/security/java.security", "etc/java*/net.properties", "etc/fonts/conf.d",
	"var/lib/dpkg/status", "var/lib/rpm/rpmdb.sqlite", "var/lib/rpm/Packages", "usr/lib/sysimage/rpm/Packages.db",
	"var/lib/pacman/local", "lib/apk/db/installed",
}

// Fingerprint returns a short hexadecimal key for caching an image made from
// Files. It is cheap enough for every start because it reads no file and walks
// no directory. The price is that it can miss an edit by hand to a file inside an
// allowed directory, until a package is next installed.
func Fingerprint() string {
	return fingerprintUnder("/")
}

func fingerprintUnder(root string) string {
	state := fmt.Appendln(nil, layoutVersion, allowed)
	for _, name := range systemDirs {
		target, linked := linkIntoUsr(root, name)
		state = fmt.Appendln(state, name, target, linked || isDir(filepath.Join(root, name)))
	}
	for _, name := range expand(root, slices.Concat(allowed, witnesses)) {
		var st unix.Stat_t
		if unix.Lstat(filepath.Join(root, name), &st) == nil {
			// The change time gives away a file whose modification time was kept.
			state = fmt.Appendln(state, name, st.Ino, st.Mode, st.Size, st.Mtim.Nano(), st.Ctim.Nano())
		}
	}
	sum := sha256.Sum256(state)
	return hex.EncodeToString(sum[:16])
}
