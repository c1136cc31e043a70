package hostpackages

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
)

// unpack returns the archive of a machine with those files, from which the listed hosts can be reached.
func unpack(t *testing.T, files map[string]string, reachable ...string) (got map[string]string, omitted []string) {
	t.Helper()
	root := t.TempDir()
	files["var/lib/dpkg/status"] = "Package: a\n"
	for name, text := range files {
		path, mode := filepath.Join(root, name), os.FileMode(0o644)
		if strings.Contains(name, "closed") {
			mode = 0o600
		}
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), mode) != nil {
			t.Fatal("cannot write", name)
		}
	}
	archive, omitted, err := Archive(Options{
		Root: root, User: container.User{UID: 1000, GID: 1000, Name: "me"},
		Reachable: func(endpoint string) bool { return slices.Contains(reachable, endpoint) },
	})
	if err != nil {
		t.Fatal(err)
	}
	got = map[string]string{}
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := r.Next()
		if err != nil {
			return got, omitted
		}
		data, _ := io.ReadAll(r)
		got[header.Name] = string(data)
	}
}

func TestArchiveHoldsThePackageDatabaseAndNoSecret(t *testing.T) {
	got, _ := unpack(t, map[string]string{
		"var/lib/dpkg/info/a.list": "/.\n/var/lib/a\n/var/lib/a/data\n/var/tmp\n", "var/tmp/SECRET": "",
		"var/lib/a/data": "SECRET", "var/lib/dpkg/closed": "SECRET", "etc/shadow": "root:SECRET:::::::\n",
		"etc/apt/auth.conf": "SECRET", "etc/apt/auth.conf.d/a.conf": "SECRET", "etc/apt/apt.conf.d/proxy": "SECRET",
		"etc/apt/keyrings/a.asc": "public", "etc/apt/keyrings/b.asc": "BEGIN PGP PRIVATE KEY BLOCK SECRET",
		"etc/apt/sources.list.d/closed.list": "deb http://a.test/SECRET a b\n",

		"etc/apt/sources.list": "# SECRET\ndeb http://u:SECRET@a.test/ a b\ndeb http://a.test/ a b # SECRET\n",
		"etc/passwd":           "root:SECRET:0:0:SECRET:/root:/bin/sh\nSECRET:x:1001:1001::/:/bin/sh\n+\n",
		"etc/group":            "root:x:0:SECRET\nSECRET:x:1001:\n",

		"var/cache/debconf/config.dat": "Name: a\nValue: SECRET\nOwners: a\nVariables:\n b = SECRET\n\nName: b\n",
	}, "a.test:80")
	for name, text := range got {
		if strings.Contains(name+text, "SECRET") {
			t.Errorf("%s holds %q", name, text)
		}
	}
	for name, want := range map[string]string{
		"var/cache/debconf/config.dat": "Name: a\nOwners: a\n\nName: b\n",

		"var/lib/dpkg/status": "Package: a\n", "var/lib/a": "", "etc/apt/keyrings/a.asc": "public",
		"etc/apt/sources.list": "deb http://a.test/ a b\n", "etc/group": "root:x:0:\nme:x:1000:\n",
		"etc/passwd": "root:x:0:0::/root:/bin/sh\nme:x:1000:1000::" + container.Home + ":/bin/sh\n",
	} {
		if text, found := got[name]; !found || text != want {
			t.Errorf("%s holds %q (%t), want %q", name, text, found, want)
		}
	}
}

func TestOnlyReachableSourcesAreKept(t *testing.T) {
	const debian = "http://deb.debian.org/debian"
	for _, c := range []struct{ name, text, want, omitted string }{
		{"a.list", "deb " + debian + " stable main\r\n", "deb " + debian + " stable main\n", ""},
		{"a.list", "deb [ arch=amd64 ] " + debian + " s main", "deb [ arch=amd64 ] " + debian + " s main\n", ""},
		{"a.list", "deb https://mirror.example/pub/debian/ s main contrib", "deb " + debian + " s main contrib\n", ""},
		{"a.list", "deb mirror+file:///etc/apt/mirrors s main", "deb " + debian + " s main\n", ""},
		{"a.list", "deb [signed-by=/k.gpg] https://vendor.example/debian s main", "", "vendor.example"},
		{"a.list", "deb https://vendor.example/debian s stable", "", "vendor.example"},
		{"a.list", "deb cdrom:[Debian 12]/ s main\ndeb file:/srv ./\ndeb [\ndeb", "", ""},
		{"a.list.save", "deb " + debian + " s main", "", ""},
		{
			"a.sources",
			"Types: deb\nuris: https://a.example\n " + debian + "\nSuites: s\n\n\nURIs: https://b.example\n",
			"URIs: " + debian + "\nTypes: deb\nSuites: s\n\n", "a.example b.example",
		},
		{
			"a.sources", "URIs: http://m.example/debian\nComponents: main\nSigned-By: /k/debian-archive-keyring.gpg\n",
			"URIs: " + debian + "\nComponents: main\nSigned-By: /k/debian-archive-keyring.gpg\n\n", "",
		},
		{"a.sources", "", "", ""},
	} {
		name := "etc/apt/sources.list.d/" + c.name
		got, omitted := unpack(t,
			map[string]string{name: c.text, "etc/apt/mirrors": "# a\nhttp://m.example/debian\tpriority:1\n"},
			"deb.debian.org:80")
		if got[name] != c.want || strings.Join(omitted, " ") != c.omitted {
			t.Errorf("%q gives %q without %q, want %q without %q", c.text, got[name], omitted, c.want, c.omitted)
		}
	}
}
