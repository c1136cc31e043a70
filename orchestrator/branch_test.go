package orchestrator

import (
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

func TestAKilledRunsBranchKeepsItsTaskAndItsCommits(t *testing.T) {
	killed := &transcript.Run{
		Branch: &journal.Branch{Start: "start", Commit: "own", Tip: "tip", Task: "first"},
		Turns:  []*transcript.Turn{{Task: "second"}, {}},
	}
	if got := resumedBranch(killed); got.Task != "second" || got.Commit != "tip" {
		t.Errorf("without its files: %+v", got)
	}
	killed.Kept = &journal.Changes{}
	if got := resumedBranch(killed); got.Commit != "own" {
		t.Errorf("with its files: %+v", got)
	}
}
