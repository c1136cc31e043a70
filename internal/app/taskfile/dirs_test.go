package taskfile

import (
	"reflect"
	"strings"
	"testing"
)

func TestEachFormatGivesADirectory(t *testing.T) {
	want := []Row{{Task: "Fix it", Dir: "my a"}, {Task: "Fix it", Dir: "b"}}
	for text, template := range map[string]string{
		"Dir,Task\r\nmy a,Fix it\r\n b ,Fix it\r\n":                      "",
		`{"dir":"my a","task":"Fix it"}` + `{"task":"Fix it","dir":"b"}`: "",
		"my a\n\nb\n":                        "Fix it",
		"dir\nmy a\nb\n":                     "Fix it",
		"Checkouts\nowner;dir\nx;my a\ny;b":  "Fix it",
		"what\tdir\nit\tmy a\nit\tb\n":       "Fix {what}",
		`[{"dir": "my a"}, {"dir": " b\n"}]`: "Fix it",
	} {
		got, err := Read(strings.NewReader(text), Options{Template: template, Dirs: true})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestARowWithoutADirectoryIsRefused(t *testing.T) {
	for want, c := range map[string]struct{ text, format string }{
		"--dirs takes each task's directory from it": {"repo,task\na,fix\n", ""},
		"line 3: --dirs: {dir} is empty":             {"dir,task\na,fix\n,fix\n", ""},
		"give the task as --template":                {"a\nb\n", "lines"},
	} {
		_, err := Read(strings.NewReader(c.text), Options{Format: c.format, Dirs: true})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", c.text, err, want)
		}
	}
}
