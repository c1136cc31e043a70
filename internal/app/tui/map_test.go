package tui

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

func TestTheClosingTableHasEachTasksRealStatus(t *testing.T) {
	var out strings.Builder
	show, ok := Progress(&out), journal.Outcome{Status: journal.StatusOK}
	show(&journal.RunStart{Policy: journal.Policy{Review: true}})
	show(&journal.MapStart{Tasks: []string{"a", "b", "c"}})
	for i, id := range []string{"1", "2", "3"} {
		head := journal.Header{Agent: id}
		show(&journal.AgentStart{Header: head})
		show(&journal.AgentEnd{Header: head, Outcome: ok})
		show(&journal.MapTask{Header: head, Outcome: ok, Index: i})
	}
	show(&journal.Changes{Header: journal.Header{Agent: "1"}, Fate: journal.FateMerged, Added: 1})
	show(&journal.MapTask{Header: journal.Header{Agent: "1"}, Outcome: ok, Final: true})
	show(&journal.MapTask{
		Header: journal.Header{Agent: "2"}, Index: 1, Final: true,
		Outcome: journal.Outcome{Status: journal.StatusConflict, Error: "both changed a"},
	})
	show(&journal.RunEnd{Header: journal.Header{Agent: journal.Root}, Usage: agent.Usage{TotalTokens: 1}})
	want := regexp.MustCompile(
		`(?s)conflict \(2 of 3 done\): both changed a\n.*\n1 +ok .*\n2 +conflict .*\n3 +not landed `)
	if got := out.String(); !want.MatchString(got) || strings.Contains(got, "merged") {
		t.Errorf("got:\n%s", got)
	}
}
