package gitconfig

import (
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

// samples are files that git accepts.
var samples = map[string]string{
	"empty":             "",
	"byte order mark":   "\ufeff[core]\n\tbare = false\n",
	"CRLF":              "[core]\r\n\tbare\r\n[user]\r\n\tname = a \\\r\n b\r\n\temail = \"c\\\r\nd\"\r\n",
	"no final newline":  "[core]\n\tbare",
	"continuation":      "[alias]\n\tl = log \\\n  --graph \\\n[x]\\\n\n\tq = \"!f() { \\\n  echo; }; f\"\n",
	"no continuation":   "[a]\n\tb = c\\\\\n\td = e # f \\\n\tg = h\n; i = \"\n\tj\n",
	"quotes":            "[a]\n\tb = \" c ; \"d\\\"\\n\\t\\\\ # e\n\tf = \"\"\n\tg = [h.i]=j\n",
	"without a value":   "[core]\n\tsparseCheckout\n\tbare =\n\tsymlinks = ; why\n",
	"includes":          "[include]\n\tpath = ../a\n[includeIf \"gitdir/i:~/w/**\"]\n\tpath = ~/b\n",
	"subsections":       "[remote \"A]#=\\\"\\\\.b\"]\n\turl = c\n[branch  \"é/\tx\"] # c\n\tremote = .\n",
	"dotted headers":    "[Branch.Main]\n\trebase\n[a.b.c]\nd = e\n[a.b \"C\"]\nd = e\n",
	"one line":          "[core] bare = true\n[a][b] c\n",
	"Latin-1":           "# \xe9\n[user]\n\tname = Ren\xe9\xa0\n",
	"repeated sections": "[a]\nb = 1\n[c]\n[A]\nB = 2\nb-2 = 3\n",
}

// list returns the settings as `git config --list -z` prints them.
func list(sections []Section) string {
	var out strings.Builder
	for _, section := range sections {
		for _, s := range section.Settings {
			out.WriteString(strings.ToLower(section.Name) + ".")
			if section.Subsection != "" {
				out.WriteString(section.Subsection + ".")
			}
			out.WriteString(strings.ToLower(s.Key) + "\n" + s.Value + "\x00")
		}
	}
	return out.String()
}

func listByGit(t *testing.T, text string) string {
	t.Helper()
	path := t.TempDir() + "/config"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.Command("git", "config", "--file", path, "--list", "-z").CombinedOutput()
	if err != nil {
		t.Fatalf("git: %v: %s", err, output)
	}
	records := strings.SplitAfter(string(output), "\x00")
	for i, record := range records {
		if !strings.Contains(record, "\n") {
			records[i] = strings.Replace(record, "\x00", "\ntrue\x00", 1)
		}
	}
	return strings.Join(records, "")
}

func TestParseAndFormatAgreeWithGit(t *testing.T) {
	for name, text := range samples {
		t.Run(name, func(t *testing.T) {
			want := listByGit(t, text)
			sections, err := Parse(text)
			if got := list(sections); err != nil || got != want {
				t.Errorf("got  %q, %v\nwant %q", got, err, want)
			}
			if got := listByGit(t, Format(sections)); got != want {
				t.Errorf("once formatted, git reads %q\nwant %q", got, want)
			}
		})
	}
}

func TestParseRejects(t *testing.T) {
	for _, text := range []string{
		"a = b\n", "[a\n", "[a b]\n", "[]\n", "[a]\nb c\n", "[a]\n= b\n", "[a]\nb = \"c\n", "[a]\nb = c\\d\n",
		"[a]\nb = \x00\n", "[a \"b\\\nc\"]\n", "\xff\xfe[\x00a\x00]\x00",
	} {
		if sections, err := Parse(text); err == nil {
			t.Errorf("%q: got %q", text, sections)
		}
	}
}

func TestGetReturnsTheLastSettingOutsideSubsections(t *testing.T) {
	sections, err := Parse("[a]\nb = 1\n[A \"\"]\nB = off\n[a \"c\"]\nb = 3\nd\n")
	if got, found := Get(sections, "a", "b"); err != nil || !found || got.Value != "off" || got.Bool() {
		t.Errorf("got %q, %v, %v", got, found, err)
	}
	if got, found := Get(sections, "a", "d"); found {
		t.Errorf("got %q", got)
	}
}

// FuzzParse checks that no file makes the parser panic, and that Format writes what Parse has read.
func FuzzParse(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sections, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(Format(sections)); err != nil || !reflect.DeepEqual(again, sections) {
			t.Errorf("%q became %q, %v", sections, again, err)
		}
	})
}
