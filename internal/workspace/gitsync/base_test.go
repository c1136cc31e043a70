package gitsync

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAnotherProcessImportsFromTheStoredBase(t *testing.T) {
	f := exported(t, "repo ws; cd ws; echo staged >new; git add new; echo mine >one")
	data, err := json.Marshal(f.dir.Base())
	must(t, err)
	var base Base
	must(t, json.Unmarshal(data, &base))
	if base.Changed(f.dir.path) {
		t.Error("a new directory counts as changed")
	}
	f.agent("git stash -q; commit three")
	if !base.Changed(f.dir.path) {
		t.Error("the directory counts as unchanged")
	}
	f.dir, err = f.dir.repo.Reopen(f.dir.path, base)
	must(t, err)
	f.importWork()
	f.same(f.user("git log -1 --format=%s; git show stash:one stash^2:new; git status -s"), "three\nmine\nstaged\n")
}

func TestADirectoryThatGitCannotReadIsNotGivenUp(t *testing.T) {
	f := exported(t, "repo ws; echo mine >ws/one")
	f.agent(`git stash -q; echo '[' >>"$GIT_DIR/config"`)
	_, _, err := f.dir.Import(t.Context(), strings.NewReader(f.pack()), f.options)
	if err == nil || !strings.Contains(err.Error(), "git cannot read") {
		t.Errorf("got %v", err)
	}
	f.refresh(false)
}
