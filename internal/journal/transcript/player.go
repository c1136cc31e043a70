package transcript

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// cancelTimeout is how long a subagent that was interrupted in the recording waits to be interrupted again.
const cancelTimeout = 10 * time.Second

// EndError says that the recording has no more replies for an agent.
type EndError struct {
	// Recorded is how the agent ended there. It is nil if the recording was cut off.
	Recorded *journal.Outcome
}

func (e *EndError) Error() string {
	if e.Recorded == nil || e.Recorded.Error == "" {
		return "the recording ends here"
	}
	return e.Recorded.Error
}

// Remedy is that of the recorded error.
func (e *EndError) Remedy() string {
	if e.Recorded == nil {
		return ""
	}
	// Journals that lack the field have one of these.
	for _, earlier := range []string{"raise it with --max-steps", "raise --reply-tokens"} {
		if e.Recorded.Remedy == "" && strings.Contains(e.Recorded.Error, earlier) {
			return earlier
		}
	}
	return e.Recorded.Remedy
}

// Player is the agent.Model of one recorded turn.
type Player struct {
	turn *Turn
	// paths lead from the recorded workspace to that of the replay.
	paths paths
	// interrupted is set if the user has stopped the root's turn that this one is, or is part of.
	interrupted bool

	mu      sync.Mutex
	replied int
	// steered counts the user's messages that have been played.
	steered int
	played  map[*Turn]bool
}

// Play returns a Player of one of the root's turns, in a workspace that may be elsewhere than the recorded one.
func (r *Run) Play(turn *Turn, workspace string) *Player {
	p := newPlayer(turn, paths{r.Start.Workspace, workspace})
	p.interrupted = turn.wasInterrupted()
	return p
}

func newPlayer(turn *Turn, paths paths) *Player {
	return &Player{turn: turn, paths: paths, played: map[*Turn]bool{}}
}

// StateIn returns the root's first state in a workspace that may be elsewhere than the recorded one.
func (r *Run) StateIn(workspace string) journal.State {
	return paths{r.Start.Workspace, workspace}.state(r.firstState)
}

// Rewind makes the Player begin again.
func (p *Player) Rewind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replied, p.steered = 0, 0
	clear(p.played)
}

// Task is the turn's task.
func (p *Player) Task() string { return p.paths.move(p.turn.Task) }

// Agent is the id that the turn's agent had.
func (p *Player) Agent() string { return p.turn.Agent }

// Result returns the recorded result of a call of the last reply, or "".
func (p *Player) Result(call string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if result := p.turn.call(p.replied, call).Result; result != nil {
		return p.paths.move(result.Text)
	}
	return ""
}

// Declined returns why a call of the last reply did not run, if the user refused it.
func (p *Player) Declined(call string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.paths.move(p.turn.call(p.replied, call).Declined)
}

// CutShort reports whether the user has stopped the turn during or before a call of the last reply. limit is then how
// long the call may run in a replay, and 0 if it had not begun.
func (p *Player) CutShort(call string) (limit time.Duration, cut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch recorded := p.turn.call(p.replied, call); {
	case !p.interrupted || p.replied < len(p.turn.Steps) || recorded.Declined != "":
		return 0, false
	case recorded.Stopped != nil:
		return TimeGiven(recorded.Stopped), true
	default:
		return 0, !recorded.Started
	}
}

// TimeGiven returns how long a replay lets a command run that was stopped.
func TimeGiven(stopped *journal.CommandEnd) time.Duration {
	return max(time.Duration(stopped.DurationMS)*time.Millisecond, time.Second)
}

func (t *Turn) wasInterrupted() bool {
	return t.End != nil && t.End.Status == journal.StatusInterrupted
}

// WasTold reports whether any recorded result of the turn holds the text.
func (p *Player) WasTold(text string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, step := range p.turn.Steps {
		for _, call := range step.Calls {
			if call.Result != nil && strings.Contains(p.paths.move(call.Result.Text), text) {
				return true
			}
		}
	}
	return false
}

// Complete returns the next recorded reply, which costs nothing.
func (p *Player) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	end := p.turn.End
	switch {
	case request.Summary:
		return agent.Reply{}, nil
	case p.replied < len(p.turn.Steps) && p.turn.Steps[p.replied].redacted:
		return agent.Reply{}, fmt.Errorf("the command of step %d held a secret, which the recording does not have, so "+
			"it cannot be replayed; record a run whose commands take secrets from their variables", p.replied+1)
	case p.replied < len(p.turn.Steps):
	case p.turn.Agent != journal.Root && p.turn.wasInterrupted():
		select {
		case <-ctx.Done():
			return agent.Reply{}, context.Cause(ctx)
		case <-time.After(cancelTimeout):
			return agent.Reply{}, errors.New("the recording ends here, where the subagent's caller had ended")
		}
	default:
		return agent.Reply{}, &EndError{Recorded: end}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := p.turn.Steps[p.replied].Reply
	p.replied++
	reply.Usage = agent.Usage{}
	// Older versions took a cut reply as the answer, and recorded nothing after it.
	if p.replied == len(p.turn.Steps) && end != nil && end.Status == journal.StatusOK {
		reply.Cut = false
	}
	reply.Message = p.paths.message(reply.Message)
	return reply, nil
}

// Subagent returns the Player of the recorded subagent of that call, task and occurrence. Failing that it takes one
// whose task begins with the same line, since piped input may vary, and returns that task too. Without either, the
// Player has no replies.
func (p *Player) Subagent(call, task string, occurrence int) (player *Player, recordedTask string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	firstLine := func(text string) string { return strings.SplitN(text, "\n", 2)[0] }
	for _, fits := range []func(*Turn) bool{
		func(t *Turn) bool { return p.paths.move(t.Task) == task && t.occurrence == occurrence },
		func(t *Turn) bool { return firstLine(p.paths.move(t.Task)) == firstLine(task) },
	} {
		for _, turn := range p.turn.call(p.replied, call).Subagents {
			if !p.played[turn] && fits(turn) {
				p.played[turn] = true
				player = newPlayer(turn, p.paths)
				player.interrupted = p.interrupted && turn.wasInterrupted()
				return player, p.paths.move(turn.Task)
			}
		}
	}
	missing := &Turn{End: &journal.Outcome{Error: "the recording has no subagent with this task"}}
	return newPlayer(missing, p.paths), ""
}

// Compare returns how a call's result, and the subagents that it started, differ from the recorded ones.
func (p *Player) Compare(call, result string) []*journal.Difference {
	p.mu.Lock()
	defer p.mu.Unlock()
	recorded := p.turn.call(p.replied, call)
	var differences []*journal.Difference
	if recorded.Result != nil && p.paths.move(recorded.Result.Text) != result {
		want := p.paths.move(recorded.Result.Text)
		differences = append(differences, &journal.Difference{
			Call: call, What: fmt.Sprintf("the result of step %d", p.replied), Recorded: want, Got: result,
			// Only parallel subagents, which finish in any order, may reorder lines.
			Reordered: len(recorded.Subagents) > 1 && slices.Equal(sortedLines(want), sortedLines(result)),
		})
	}
	for _, turn := range recorded.Subagents {
		if !p.played[turn] {
			differences = append(differences, &journal.Difference{
				Call: call, What: "a subagent's task", Recorded: p.paths.move(turn.Task),
			})
		}
	}
	return differences
}

func sortedLines(text string) []string { return slices.Sorted(strings.SplitSeq(text, "\n")) }
