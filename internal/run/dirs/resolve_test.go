package dirs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// makeHome returns a new home directory with some projects in src.
func makeHome(t *testing.T) string {
	home, err := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", home)
	if err := errors.Join(err,
		os.MkdirAll(home+"/src/a/sub", 0o755), os.Mkdir(home+"/src/ab", 0o755), os.Mkdir(home+"/src/~", 0o755),
		os.Symlink("a/sub", home+"/src/link"), os.WriteFile(home+"/src/file", nil, 0o644),
	); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestAllNamesOfADirectoryGetOnePath(t *testing.T) {
	src := makeHome(t) + "/src"
	got, err := Resolve(src, []string{"a", "./a/", "~/src/a", src + "/a", "link/..", "../src/a", "ab", "./~"})
	want := append(slices.Repeat([]string{src + "/a"}, 6), src+"/ab", src+"/~")
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestABadDirectoryIsNamedWithItsTask(t *testing.T) {
	src := makeHome(t) + "/src"
	for name, want := range map[string]string{
		"":                      "has no directory",
		"missing":               "no such file or directory; a relative path starts at " + src,
		"file":                  "is a file",
		"~":                     "holds all of your files",
		"/":                     "holds all of your files",
		"../..":                 "holds all of your files",
		"~other/a":              "only a leading ~/ is expanded",
		"$HOME/src/a":           "only a leading ~/ is expanded",
		"https://example.com/a": "clone the repository first",
		"a/sub":                 "is inside " + src + "/a, the directory of task 1",
		"link":                  "is inside " + src + "/a, the directory of task 1",
	} {
		_, err := Resolve(src, []string{"a", name})
		if err == nil || !strings.HasPrefix(err.Error(), "task 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", name, err, want)
		}
	}
	_, err := Resolve(src, slices.Repeat([]string{"missing"}, 25))
	if err == nil || !strings.HasSuffix(err.Error(), "\nand 15 more") {
		t.Errorf("got %v", err)
	}
}

func TestAnAgentIsFoundByItsTask(t *testing.T) {
	all := []*Dir{{Path: "a", Tasks: []int{0, 2}, Run: "x"}, {Path: "b", Tasks: []int{1}, Run: "y"}, {Tasks: []int{3}}}
	for agent, want := range map[string]string{
		"1": "a", "2": "b", "3.1": "a", "6": "b", "6.2.1": "b", "4": "", "9": "", "0": "", "root": "",
	} {
		if d, err := OfAgent(all, agent); (err != nil) != (want == "") || err == nil && d.Path != want {
			t.Errorf("agent %s gives %+v, %v", agent, d, err)
		}
	}
}
