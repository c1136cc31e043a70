package ask

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSaved(t *testing.T) {
	dir := t.TempDir()
	must(t, Save(dir, "统计", Proposal{Command: "a\n# b\nc", Intent: "one\nrm x", Risk: "high"}))
	loaded := Proposal{Command: "a\n# b\nc", Intent: "one rm x", Risk: "high"}
	if got, err := Load(dir, "统计"); err != nil || got != loaded {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, want := range map[string]string{
		"\ufeff#!/bin/sh\r\n# nestbox-command: 1\r\nls\r\n": "ls", "# nestbox-command: 2\nls": "", "# only": "",
	} {
		must(t, os.WriteFile(filepath.Join(dir, SavedPath("edited")), []byte(text), 0o644))
		if got, err := Load(dir, "edited"); (err != nil) != (want == "") || err == nil && got.Command != want {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	if Save(dir, "../x", Proposal{Command: "ls"}) == nil {
		t.Error("saved under a path")
	}
}

func TestSavedFollowsNoLink(t *testing.T) {
	dir, p := t.TempDir(), Proposal{Command: "ls"}
	must(t, Save(dir, "real", p))
	must(t, os.Symlink("real.sh", filepath.Join(dir, SavedPath("link"))))
	if _, err := Load(dir, "link"); err == nil {
		t.Error("read through a link")
	}
	must(t, Save(dir, "link", Proposal{Command: "pwd"}))
	if got, _ := Load(dir, "real"); got != p {
		t.Errorf("wrote through a link: %+v", got)
	}
	must(t, os.Rename(filepath.Join(dir, ".nestbox"), filepath.Join(dir, "other")))
	must(t, os.Symlink("other", filepath.Join(dir, ".nestbox")))
	if Save(dir, "new", p) == nil {
		t.Error("wrote through a linked directory")
	}
}

func TestSavedLimit(t *testing.T) {
	dir, full := t.TempDir(), strings.Repeat("a", maxSaved-len("# nestbox-command: 1\n\n\n"))
	must(t, Save(dir, "long", Proposal{Command: full}))
	if err := Save(dir, "long", Proposal{Command: full + "a"}); !errors.Is(err, errTooLong) {
		t.Errorf("saving too much gives %v", err)
	}
	if got, err := Load(dir, "long"); err != nil || got.Command != full {
		t.Errorf("the command at the limit loads as %d bytes, %v", len(got.Command), err)
	}
	must(t, os.Truncate(filepath.Join(dir, SavedPath("long")), 1<<30))
	if _, err := Load(dir, "long"); !errors.Is(err, errTooLong) {
		t.Errorf("loading too much gives %v", err)
	}
}
