// Package hostpackages gives a set-up on the host image what a package manager needs and that image lacks: dpkg's
// database, the sources and keys of apt, the system's accounts, and the packages' empty directories. It takes only what
// every user of the machine can read, and none of apt's settings or credentials.
package hostpackages

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nestbox/nestbox/internal/container"
)

// copied lists what is taken as it is, directories with all that they hold. Without ca-certificates.conf, an update of
// the certificates would remove them all.
var copied = []string{
	"var/lib/dpkg", "var/lib/apt/extended_states", "var/cache/debconf/templates.dat", "etc/ca-certificates.conf",
	"etc/apt/keyrings", "etc/apt/trusted.gpg", "etc/apt/trusted.gpg.d", "etc/apt/preferences", "etc/apt/preferences.d",
}

// generated returns the files that Debian makes on each machine, and the settings of an unattended install.
func generated() map[string]string {
	return map[string]string{
		"etc/dpkg/dpkg.cfg.d/nestbox": "force-unsafe-io\nforce-confdef\nforce-confold\nforce-confmiss\n",
		"etc/apt/apt.conf.d/nestbox": "Acquire::Languages \"none\";\nDir::Cache::pkgcache \"\";\n" +
			"Dir::Cache::srcpkgcache \"\";\nAPT::Keep-Downloaded-Packages \"false\";\n",
		"etc/pam.d/common-auth":                   "auth required pam_unix.so\n",
		"etc/pam.d/common-password":               "password required pam_unix.so\n",
		"etc/pam.d/common-account":                "account required pam_permit.so\n",
		"etc/pam.d/common-session":                "session required pam_permit.so\n",
		"etc/pam.d/common-session-noninteractive": "session required pam_permit.so\n",
	}
}

// Options say whose set-up it is.
type Options struct {
	// Root is the machine's root directory.
	Root string
	User container.User
	// Mounted are the directories that the set-up gets from the machine anyway.
	Mounted []string
	// Reachable reports whether the set-up can reach HOST:PORT.
	Reachable func(endpoint string) bool
}

// Archive returns a tar file to unpack at the root of the host image, and the hosts of the package sources that it
// leaves out.
func Archive(options Options) (archive []byte, omitted []string, err error) {
	t := tree{root: options.Root, entries: map[string]entry{}}
	for _, name := range []string{"home", "opt", "root", "srv", "run/lock", "var/cache", "var/lib", "var/log"} {
		t.add(name, entry{header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}})
	}
	t.add("var/run", entry{header: tar.Header{Typeflag: tar.TypeSymlink, Linkname: "/run"}})
	t.add("var/lock", entry{header: tar.Header{Typeflag: tar.TypeSymlink, Linkname: "/run/lock"}})
	t.addAccounts(options.User)
	if t.read("var/lib/dpkg/status") != "" {
		t.addPackageDirs()
		for _, name := range copied {
			t.copy(name)
		}
		t.addQuestions()
		for name, text := range generated() {
			t.addFile(name, text, 0o644)
		}
		omitted = t.addSources(options.Reachable)
	}
	maps.DeleteFunc(t.entries, func(name string, _ entry) bool {
		holds := func(dir string) bool { return strings.HasPrefix("/"+name+"/", dir+"/") }
		return slices.ContainsFunc(options.Mounted, holds)
	})
	archive, err = t.pack()
	return archive, omitted, err
}

type entry struct {
	header tar.Header
	data   string
}

// tree holds the archive's entries, by their names.
type tree struct {
	root    string
	entries map[string]entry
}

func (t tree) add(name string, e entry) {
	dir := path.Dir(name)
	if _, have := t.entries[dir]; !have && dir != "." {
		t.add(dir, entry{header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}})
	}
	t.entries[name] = e
}

func (t tree) addFile(name, text string, mode int64) {
	t.add(name, entry{header: tar.Header{Typeflag: tar.TypeReg, Mode: mode}, data: text})
}

// read returns nothing of a file that is missing, or closed to some user.
func (t tree) read(name string) string {
	file := filepath.Join(t.root, name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Mode()&0o004 == 0 {
		return ""
	}
	data, _ := os.ReadFile(file)
	return string(data)
}

func (t tree) copy(name string) {
	_ = fs.WalkDir(os.DirFS(t.root), name, func(name string, found fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = found.Info()
		}
		switch {
		case err != nil:
		case info.IsDir():
			t.addDir(name)
			if info.Mode()&0o005 != 0o005 {
				return fs.SkipDir
			}
		case info.Mode().Type() == fs.ModeSymlink:
			target, _ := os.Readlink(filepath.Join(t.root, name))
			t.add(name, entry{header: tar.Header{Typeflag: tar.TypeSymlink, Linkname: target}})
		case info.Mode().IsRegular() && info.Mode()&0o004 != 0:
			if text := t.read(name); !strings.Contains(text, "PRIVATE KEY") || strings.HasPrefix(name, "var/") {
				t.addFile(name, text, int64(info.Mode().Perm()))
			}
		}
		return nil //nolint:nilerr // What the user cannot read is left out.
	})
}

// addDir adds a directory of the machine, with its owner and mode, and nothing of what it holds.
func (t tree) addDir(name string) {
	var stat syscall.Stat_t
	if syscall.Lstat(filepath.Join(t.root, name), &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR {
		t.add(name, entry{header: tar.Header{
			Typeflag: tar.TypeDir, Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid),
		}})
	}
}

// addPackageDirs adds the directories in /etc and /var that installed packages own, and that their scripts expect.
func (t tree) addPackageDirs() {
	lists, _ := fs.Glob(os.DirFS(t.root), "var/lib/dpkg/info/*.list")
	for _, list := range lists {
		for line := range strings.Lines(t.read(list)) {
			name := path.Clean(strings.TrimSpace(line))
			// The image has a /var/tmp of its own.
			if (strings.HasPrefix(name, "/etc/") || strings.HasPrefix(name, "/var/")) && name != "/var/tmp" {
				t.addDir(name[1:])
			}
		}
	}
}

// addQuestions adds debconf's questions, without which the script of an installed package fails when it is upgraded or
// removed. The answers describe this machine, and stay out.
func (t tree) addQuestions() {
	const name = "var/cache/debconf/config.dat"
	var kept strings.Builder
	for line := range strings.Lines(t.read(name)) {
		field, _, _ := strings.Cut(line, ":")
		if slices.Contains([]string{"Name", "Template", "Owners", "\n"}, field) {
			kept.WriteString(line)
		}
	}
	t.addFile(name, kept.String(), 0o644)
}

func (t tree) pack() ([]byte, error) {
	var archive bytes.Buffer
	w, now := tar.NewWriter(&archive), time.Now().Add(-time.Minute)
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		e := t.entries[name]
		e.header.Name, e.header.Size, e.header.ModTime = name, int64(len(e.data)), now
		if err := w.WriteHeader(&e.header); err != nil {
			return nil, err
		}
		if _, err := w.Write([]byte(e.data)); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
