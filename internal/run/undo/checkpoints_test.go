package undo

import (
	"crypto/sha256"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func TestWhatTheUserSavesWhileTheModelThinksSurvivesTheNextCommand(t *testing.T) {
	f := newFixture(t, "echo old >a")
	l := f.open(journal.RunStart{})
	checkpoints := NewCheckpoints(Recorded, l.recorder, func(err error) { t.Error(err) })
	checkpoints.Begin(t.Context(), 0)
	<-checkpoints.Idle()
	l.user("echo mine >a")
	mine := snapshot.Hash(sha256.Sum256([]byte("mine\n")))
	for deadline := time.Now().Add(time.Minute); !l.recorder.Store.Has(mine); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the edit is never stored")
		}
	}
	l.command(func() { f.sh("echo new >a") })
	checkpoints.End(1)
	f.check(l.recorder.Record(&journal.RunEnd{}))
	f.check(f.undo(l.kill()))
	f.wantFiles(map[string]string{"a": "mine\n"})
}

func TestAFileThatTheUserSavesTwiceAfterACommandStays(t *testing.T) {
	f := newFixture(t, "echo old >a")
	l := f.begin(journal.RunStart{})
	l.command(func() { f.sh("touch made") })
	l.user("echo first >a")
	_, err := l.recorder.Dir.Read(t.Context())
	f.check(err)
	l.user("echo second >a")
	f.check(f.undo(l.end()))
	f.wantFiles(map[string]string{"a": "second\n"})
}
