package hostenv

import (
	"encoding/binary"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"golang.org/x/sys/unix"
)

// setEnv replaces the whole environment with the words of entries.
func setEnv(t *testing.T, entries string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "" && name != "TMPDIR" {
			t.Setenv(name, "")
			check(t, os.Unsetenv(name))
		}
	}
	for entry := range strings.FieldsSeq(entries) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) string {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestLocale(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/en_GB.utf8/LC_CTYPE", "")
	const names = "de_DE.utf8\x00"
	header, err := binary.Append(nil, binary.NativeEndian, [7]uint32{5: 28, 6: uint32(len(names))})
	check(t, err)
	write(t, dir+"/locale-archive", string(header)+names)
	for env, want := range map[string]string{
		"LANG=en_GB.UTF-8 LC_COLLATE=C":       "LANG=en_GB.UTF-8 LC_COLLATE=C",
		"LC_ALL=de_DE.UTF-8 LANGUAGE=de":      "LC_ALL=de_DE.UTF-8 LANGUAGE=en",
		"LANG=fr_FR.UTF-8 LC_CTYPE=UTF-8":     "",
		"LANG=./en_GB.utf8 LC_TIME=C.UTF-8":   "LC_TIME=C.UTF-8",
		"LANG= LC_TERMINAL=x LC_TOKEN=secret": "",
	} {
		setEnv(t, env)
		if got := strings.Join(locale(dir), " "); got != want {
			t.Errorf("%s gives %q, want %q", env, got, want)
		}
	}
	setEnv(t, "LANG=en_GB.UTF-8 LC_COLLATE=C")
	if got := strings.Join(locale(""), " "); got != "LC_COLLATE=C" {
		t.Errorf("an image without locales gets %q", got)
	}
}

func TestTimeZone(t *testing.T) {
	dir := t.TempDir()
	unnamed, other := write(t, dir+"/zone", "TZif2"), write(t, dir+"/other", "secret")
	check(t, os.Symlink(write(t, dir+"/zoneinfo/Asia/Tokyo", "TZif2"), dir+"/tokyo"))
	check(t, os.Symlink(write(t, dir+"/zoneinfo/Etc/UTC", "TZif2"), dir+"/utc"))
	for _, c := range []struct {
		env, localtime string
		hostZones      bool
		want           string
	}{
		{"", dir + "/tokyo", true, ""},
		{"", dir + "/tokyo", false, "TZ=Asia/Tokyo usr/share/zoneinfo/Asia/Tokyo"},
		{"", dir + "/utc", false, ""},
		{"", dir + "/absent", false, ""},
		{"", unnamed, false, "TZ=:/.nestbox/localtime .nestbox/localtime"},
		{"TZ=:" + dir + "/tokyo", "", true, "TZ=Asia/Tokyo"},
		{"TZ=" + unnamed, "", true, "TZ=:/.nestbox/localtime .nestbox/localtime"},
		{"TZ=" + other, "", false, "TZ=" + other},
		{"TZ=CET-1CEST", "", false, "TZ=CET-1CEST"},
		{"TZ=", dir + "/tokyo", true, "TZ="},
	} {
		setEnv(t, c.env)
		got, files := timeZone(c.localtime, c.hostZones)
		for _, file := range files {
			got = append(got, file.Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func block(kind, content string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(content)}))
}

func TestBundleHoldsCertificatesAlone(t *testing.T) {
	dir, cert := t.TempDir(), func(content string) string { return block("CERTIFICATE", content) }
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+cert("wide"))))
	check(t, err)
	write(t, dir+"/hashed/1.0", cert("in a directory"))
	check(t, unix.Mkfifo(dir+"/hashed/pipe", 0o600))
	setEnv(t, "SSL_CERT_DIR="+dir+"/hashed:"+dir+"/absent"+
		" SSL_CERT_FILE="+write(t, dir+"/a", "password\n"+block("PRIVATE KEY", "key")+cert("a")+cert("image's"))+
		" PIP_CERT="+write(t, dir+"/b", "\uFEFF"+strings.ReplaceAll(cert("b"), "\n", "\r\n"))+
		" npm_config_cafile="+write(t, dir+"/c", string(wide)))
	found := FindAuthorities()
	want := cert("image's") + cert("in a directory") + cert("a") + cert("b") + cert("wide")
	if got := string(found.Bundle([]byte(cert("image's")))); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	write(t, dir+"/a", cert("new"))
	if FindAuthorities().Stamp == found.Stamp {
		t.Error("the stamp misses a change")
	}
	setEnv(t, "SSL_CERT_FILE="+dir+"/absent")
	if env := FindAuthorities().Env(); env != nil {
		t.Errorf("without authorities, commands get %q", env)
	}
}
