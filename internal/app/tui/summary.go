package tui

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/journal"
)

// summary returns a row for each agent, if there were several, and a line for the whole run.
func summary(end *journal.RunEnd, subagents []*journal.AgentEnd) []string {
	var text strings.Builder
	if len(subagents) > 0 && end.Usage.TotalTokens > 0 {
		root := end.Usage
		for _, sub := range subagents {
			root.TotalTokens -= sub.Usage.TotalTokens
			root.CachedTokens -= sub.Usage.CachedTokens
			root.Cost -= sub.Usage.Cost
		}
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		row := func(id string, status journal.Status, usage agent.Usage, ms int64) {
			cost := "-"
			if usage.Priced {
				cost = format.Money(usage.Cost)
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%v\n", id, status, usage.TotalTokens, usage.CachedTokens, cost, format.Took(ms))
		}
		_, _ = fmt.Fprintln(table, "agent\tstatus\ttokens\tcached\tcost\ttime")
		row(journal.Root, end.Status, root, end.DurationMS)
		for _, sub := range subagents {
			row(sub.Agent, sub.Status, sub.Usage, sub.DurationMS)
		}
		_ = table.Flush()
	}
	fmt.Fprintf(&text, "run %s: %s, %s, %s, %v",
		end.Run, format.Plural(end.Commands, "command"), format.Plural(end.Subagents, "subagent"), format.Spent(end.Usage), format.Took(end.DurationMS))
	if end.Refused > 0 {
		fmt.Fprintf(&text, "; %s refused (nestbox log)", format.Plural(end.Refused, "command"))
	}
	return strings.Split(text.String(), "\n")
}
