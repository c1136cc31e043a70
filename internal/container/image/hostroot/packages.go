package hostroot

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"  //nolint:gosec // dpkg records this digest.
	"crypto/sha1" //nolint:gosec // apk records this digest.
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// shipped holds the digests, in hexadecimal, of every file that the installed packages came with.
type shipped map[string]bool

// readShipped reads the databases of dpkg, pacman, apk and rpm. One that cannot be read adds nothing.
func readShipped(root string) shipped {
	s := shipped{}
	for line := range strings.Lines(readAll(root, "var/lib/dpkg/info/*.md5sums")) {
		digest, _, _ := strings.Cut(line, " ")
		s[digest] = true
	}
	for line := range strings.Lines(readAll(root, "var/lib/dpkg/status")) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(line, " /etc/") {
			s[fields[1]] = true
		}
	}
	for field := range strings.FieldsSeq(readAll(root, "var/lib/pacman/local/*/mtree")) {
		if digest, ok := strings.CutPrefix(field, "sha256digest="); ok {
			s[digest] = true
		}
	}
	for field := range strings.FieldsSeq(readAll(root, "lib/apk/db/installed")) {
		if text, ok := strings.CutPrefix(field, "Z:Q1"); ok {
			digest, _ := base64.StdEncoding.DecodeString(text)
			s[hex.EncodeToString(digest)] = true
		}
	}
	// Only rpm can read its database. Its macros can run commands, so it gets no variable that could lead it to a
	// workspace's: it reads those of $HOME and $XDG_CONFIG_HOME too.
	//nolint:noctx // It only reads a local database.
	query := exec.Command(filepath.Join(root, "usr/bin/rpm"), "-qa", "--qf", `[%{FILEDIGESTS}\n]`)
	query.Dir, query.Env = "/", []string{"PATH=/usr/bin:/bin", "HOME=/nonexistent"}
	digests, _ := query.Output()
	for digest := range strings.FieldsSeq(string(digests)) {
		s[digest] = true
	}
	return s
}

// has reports whether some package came with exactly this content.
func (s shipped) has(data []byte) bool {
	byMD5, bySHA1, bySHA256 := md5.Sum(data), sha1.Sum(data), sha256.Sum256(data) //nolint:gosec // See the imports.
	return s[hex.EncodeToString(byMD5[:])] || s[hex.EncodeToString(bySHA1[:])] || s[hex.EncodeToString(bySHA256[:])]
}

// readAll joins the files that match a pattern, unpacked if they are compressed.
func readAll(root, pattern string) string {
	var text strings.Builder
	paths, _ := filepath.Glob(filepath.Join(root, pattern))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, _ = io.ReadAll(unpacked)
		}
		text.Write(data)
		text.WriteByte('\n')
	}
	return text.String()
}
