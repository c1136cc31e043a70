package shellscan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func project(t *testing.T, files map[string]string) string {
	temp, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	root := temp + "/project"
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o700))
	}
	return root
}

func TestFind(t *testing.T) {
	root := project(t, map[string]string{
		"a.sh": "", "plain": "", "my script.sh": "", "bin/setup": "#!/usr/bin/env ruby\nsh a.sh", "gen.py": "",
		"ci/outer.sh": `. "$(dirname "$0")/inner.sh"`, "ci/inner.sh": "sh ci/outer.sh", "ci/Makefile": "",
		"odd.zsh": "if {\nsh 'a.sh'", "requirements.txt": "", "package-lock.json": "", "tool": "\x7fELF",
		".venv/bin/activate": "", ".env": "", "../outside.sh": "",
	})
	check(t, os.Symlink(root+"/plain", root+"/link"))
	check(t, os.Symlink("../outside.sh", root+"/out.sh"))
	// A + marks what runs in a shell.
	for command, want := range map[string]string{
		"./a.sh":                             "a.sh+",
		"sudo -E bash -e plain x":            "plain+",
		`sh "my script.sh"`:                  "my script.sh+",
		"chmod +x a.sh && ./a.sh":            "a.sh+",
		"cat a.sh | sh; sh <ci/inner.sh":     "a.sh ci/inner.sh ci/outer.sh",
		"timeout 9 bash -c 'bin/setup'":      "bin/setup",
		"uv run --script=gen.py":             "gen.py",
		"(cd ci && ./outer.sh)":              "ci/inner.sh+ ci/outer.sh+",
		"sh /workspaces/p/a.sh":              "a.sh+",
		`for f in ci/*.sh; do . "$f"; done`:  "ci/inner.sh ci/outer.sh",
		"D=ci; sh $D/in${X}.sh":              "ci/inner.sh+ ci/outer.sh+",
		"make -C ci deps":                    "ci/Makefile",
		"zsh odd.zsh":                        "a.sh+ odd.zsh+",
		"./link":                             "plain+",
		"sh out.sh; sh ../outside.sh":        "",
		"./tool; . .venv/bin/activate":       "",
		". ./.env; cat ./plain; plain":       "",
		"pip install -r requirements.txt":    "",
		"npm ci && test package-lock.json -": "",
	} {
		scripts, err := Find(root, command)
		check(t, err)
		var got []string
		for _, s := range scripts {
			got = append(got, s.Name+map[bool]string{true: "+"}[s.RunsInShell])
		}
		slices.Sort(got)
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	files := map[string]string{"large.sh": strings.Repeat("#", maxScriptSize+1)}
	for i := range maxScripts + 1 {
		files[fmt.Sprintf("many/%d.sh", i)] = ""
	}
	root := project(t, files)
	for command, want := range map[string]string{"sh large.sh": "4 MiB", "cat many/*.sh | sh": "200 scripts"} {
		if _, err := Find(root, command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", command, err)
		}
	}
}
