package tui

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/journal"
)

// agentTotals is an agent's row in the summary.
type agentTotals struct {
	id         string
	status     journal.Status
	usage      agent.Usage
	durationMS int64
}

// summary returns a row for each agent, if there were several, and a line for the whole run.
func summary(end *journal.RunEnd, subagents []agentTotals) []string {
	var text strings.Builder
	if len(subagents) > 0 && end.Usage.TotalTokens > 0 {
		root := agentTotals{journal.Root, end.Status, end.Usage, end.DurationMS}
		for _, sub := range subagents {
			root.usage.TotalTokens -= sub.usage.TotalTokens
			root.usage.CachedTokens -= sub.usage.CachedTokens
			root.usage.Cost -= sub.usage.Cost
		}
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintln(table, "agent\tstatus\ttokens\tcached\tcost\ttime")
		for _, a := range append([]agentTotals{root}, subagents...) {
			cost := "-"
			if a.usage.Priced {
				cost = format.Money(a.usage.Cost)
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%v\n",
				a.id, a.status, a.usage.TotalTokens, a.usage.CachedTokens, cost, format.Took(a.durationMS))
		}
		_ = table.Flush()
	}
	fmt.Fprintf(&text, "run %s: %s, %s, %s, %v",
		end.Run, format.Plural(end.Commands, "command"), format.Plural(end.Subagents, "subagent"),
		format.Spent(end.Usage), format.Took(end.DurationMS))
	if end.Refused > 0 {
		fmt.Fprintf(&text, "; %s refused (nestbox log)", format.Plural(end.Refused, "command"))
	}
	return strings.Split(text.String(), "\n")
}
