package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/output"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// word returns the result of a command that has run to its end or into a limit. A replay compares it with the recorded
// one, so its words must not change. Older journals have the raw output, and a replay of one accepts that too.
func (b *Bash) word(call agent.Call, outcome Outcome, advisor *advisor, printed string, raw *truncate.Buffer) string {
	notes := b.notes(outcome, advisor)
	if confinement := outcome.ConfinementNote(printed); confinement != "" {
		notes = append(notes, advisor.word(b.confinementNote(confinement)))
	}
	if outcome.ExitCode != 0 {
		notes = append(notes, fmt.Sprintf("exit code %d", outcome.ExitCode))
	}
	for i, text := range notes {
		notes[i] = b.executor.Redactor.String(text)
	}
	if replay := b.model.replay; replay != nil {
		if older := withNotes(raw.String(), notes); older == replay.player.Result(call.ID) {
			return older
		}
	}
	return withNotes(printed, notes)
}

// confinementNote replaces the advice to ask for more rights where nobody would be asked.
func (b *Bash) confinementNote(advice string) note {
	n := plainNote(advice)
	if !b.executor.Gate.NeedsApproval(b.agent, risk.Rating{Tier: risk.Medium}) {
		n.model = "this run only reads: its commands have a read-only workspace and no network. " +
			"Use /tmp, or say in your answer what you would change"
	}
	return n
}

// notes says what else the output of a command does not show.
func (b *Bash) notes(outcome Outcome, advisor *advisor) []string {
	notes := advisor.tell(outcome.limitNotes...)
	if outcome.DirGone {
		notes = append(notes,
			"the current folder was gone, so the command started in "+b.agent.Workspace.Host.Location.Root)
	}
	if outcome.Leftover {
		notes = append(notes, "processes that were still running were ended: none outlives its command. "+
			"To keep a server running, use `svc start NAME --port N -- COMMAND`")
	}
	if dropped := outcome.Dropped; len(dropped) > 0 {
		notes = append(notes,
			"too large to carry over to the next command: $"+strings.Join(dropped[:min(len(dropped), 10)], ", $"))
	}
	notes = slices.Concat(notes, advisor.tell(outcome.networkNotes...), b.agent.Services.News())
	if masked := b.newlyMasked(); len(masked) > 0 {
		notes = append(notes, "now "+prompt.DescribeMasked(masked))
	}
	return notes
}

// adviseOnOutput tells the model how to get at what its result lacks.
func (b *Bash) adviseOnOutput(ctx context.Context, printed output.Printed) []string {
	var hints []string
	if printed.Overwritten > 0 {
		hints = append(hints, fmt.Sprintf(
			"overwritten lines, as of a progress bar, were dropped: %d; `| cat -v` keeps them", printed.Overwritten))
	}
	if printed.Cut {
		name := b.agent.ID
		if replay := b.model.replay; replay != nil {
			// Parallel subagents may get each other's ids in a replay.
			name = replay.player.Agent()
		}
		runner := b.executor.RunnerOf(b.agent)
		hints = append(hints, b.archive.Save(ctx, runner, b.agent.Workspace.Mounts(), name, printed))
	}
	return hints
}
