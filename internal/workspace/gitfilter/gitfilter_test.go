package gitfilter

import (
	"strings"
	"testing"
)

// The tests of package gitsync run the filter under real git, and compare it with git-lfs.

func TestOnlyCompares(t *testing.T) {
	for want, commands := range map[bool][]string{
		true: {
			"git status", "/usr/bin/git -C dir -c a=b --no-pager status -s", "git diff --quiet HEAD",
			"git commit -m -a", "git commit -qsm text", "git commit -mall", "git commit --amend --author=a --no-edit",
			"git add other dir/b.enc",
		},
		false: {
			"", "git", "git -c", "sh status", "git -C status add .", "git ci -m text", "git diff", "git diff-files -p",
			"git commit -a", "git commit -qam text", "git commit -m text file", "git commit -m text -- file",
			"git commit --al -m text", "git commit -p", "git commit -i file", "git commit -m text -", "git stash",
			"git commit --pathspec-from-file=list", "git add", "git add -A", "git add other .", "git add dir/",
			"git add A.enc", "git add *.enc", "git add other/..", "git add :/", "git add /ws", "git add ../ws",
		},
	} {
		for _, command := range commands {
			if onlyCompares(strings.Split(command, " "), "dir/a.enc") != want {
				t.Errorf("%q: want %v", command, want)
			}
		}
	}
}

func TestParsePointer(t *testing.T) {
	want := Pointer{ID: strings.Repeat("0a", 32), Size: 12}
	text := string(want.text())
	for _, good := range []string{text, strings.TrimSpace(text), strings.ReplaceAll(text, "\n", "\r\n")} {
		if got, ok := ParsePointer([]byte(good)); !ok || got != want {
			t.Errorf("%q: got %v, %v", good, got, ok)
		}
	}
	for _, bad := range []string{
		"", text + "more\n", text + strings.Repeat("\n", MaxPointer), strings.Replace(text, "0a0", "../", 1),
		strings.Replace(text, "12", "-1", 1), strings.Replace(text, "v1", "v9", 1),
	} {
		if _, ok := ParsePointer([]byte(bad)); ok {
			t.Errorf("%q is taken for a pointer", bad)
		}
	}
}
