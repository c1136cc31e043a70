package tui

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/audit"
)

func TestTheLogHasUndosBetweenTheCommands(t *testing.T) {
	var out strings.Builder
	err := WriteLog(&out, []*audit.Record{{Seq: 1, Step: 1}, {Seq: 5, Step: 3}}, []*journal.Revert{
		{Header: journal.Header{Seq: 3}, Step: 2, Turn: 1},
		{Header: journal.Header{Seq: 7}, Step: 4, Turn: 2, Rewind: true, Left: []string{"a\x1b"}},
	})
	const want = `(?s)step 1\n.*step 2\n  /undo took back turn 1\n.*step 3\n` +
		`.*step 4\n  /rewind went back to before turn 2, but left .*a\\x1b`
	if err != nil || !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
