package hostroot

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	// maxPristineSize bounds a file of /etc that is compared with the packages'.
	maxPristineSize = 4 << 20
	// minTokenSize tells a credential from a value such as "false".
	minTokenSize = 8
)

// ofTheMachine are the entries of /etc that set up this machine, and not a tool. The shells' files would also replace
// a command's PATH.
var ofTheMachine = []string{
	"passwd*", "group*", "shadow*", "gshadow*", "hosts", "hostname", "resolv.conf", "mtab", "fstab", "nsswitch.conf",
	"gitconfig", "ld.so.preload", "environment*", "profile*", "bash.bashrc", "bashrc", "csh.*", "skel", "sudoers*",
	"systemd", "init.d", "rc?.d", "cron*", "apparmor*", "udev", "network*", "Network*",
}

// addPristine adds what tools need of /etc besides the allowed list: each file that is still, byte for byte, one that
// a package came with. A file that was edited or generated on this machine may hold a secret, and stays out.
func (s skeleton) addPristine() {
	known, links := readShipped(s.root), map[string]string{}
	_ = fs.WalkDir(os.DirFS(s.root), "etc", func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		_, have := s.files[name]
		switch {
		case err != nil, hasSecretName(name), path.Dir(name) == "etc" && matchesAny(ofTheMachine, path.Base(name)),
			info.Mode()&0o004 == 0, info.IsDir() && info.Mode()&0o001 == 0:
			if entry != nil && entry.IsDir() {
				return fs.SkipDir
			}
		case have:
		case info.IsDir():
			// A tool may insist on a directory for the administrator's files.
			if entries, err := os.ReadDir(s.hostPath(name)); err == nil && len(entries) == 0 {
				s.addDir(name)
			}
		case info.Mode().Type() == fs.ModeSymlink:
			links[name], _ = os.Readlink(s.hostPath(name))
		case info.Mode().IsRegular() && info.Size() > 0 && info.Size() <= maxPristineSize:
			data, err := os.ReadFile(s.hostPath(name))
			if err == nil && known.has(data) && !holdsSecret(data) && !holdsToken(data) {
				s.add(File{Name: name, Mode: 0o644 | info.Mode()&0o111, Data: data})
			}
		}
		return nil
	})
	s.addLinks(links)
}

// addLinks adds the links that lead to something which a container has. Packages make them to turn modules on.
func (s skeleton) addLinks(links map[string]string) {
	for added := true; added; {
		added = false
		for name, link := range links {
			target := strings.TrimPrefix(path.Clean(link), "/")
			if !path.IsAbs(link) {
				target = path.Join(path.Dir(name), link)
			}
			first, _, _ := strings.Cut(target, "/")
			if _, have := s.files[target]; have || slices.Contains(systemDirs, first) {
				s.add(File{Name: name, Mode: fs.ModeSymlink | 0o777, Link: link})
				delete(links, name)
				added = true
			}
		}
	}
}

// holdsToken catches a company's own package that ships a credential: a setting that is named like one, or a URL with
// a password.
func holdsToken(data []byte) bool {
	for line := range bytes.Lines(data) {
		text := strings.ToLower(strings.TrimSpace(string(line)))
		if text == "" || strings.ContainsAny(text[:1], "#;") {
			continue
		}
		_, address, _ := strings.Cut(text, "://")
		address, _, _ = strings.Cut(address, "/")
		if user, _, ok := strings.Cut(address, "@"); ok && strings.Contains(user, ":") {
			return true
		}
		for _, word := range []string{"token", "secret", "password", "_key", "-key", "apikey", "_auth"} {
			_, rest, _ := strings.Cut(text, word)
			rest = strings.TrimLeft(rest, ` "'`)
			if len(rest) > minTokenSize && strings.ContainsAny(rest[:1], "=:") {
				return true
			}
		}
	}
	return false
}
