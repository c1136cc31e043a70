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

// callerPatience is how long a subagent that was cut off in the recording waits to be cut off again.
const callerPatience = 10 * time.Second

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

// Player is the agent.Model of one recorded turn.
type Player struct {
	turn *Turn
	// move puts today's workspace in the place of the recorded one.
	move func(string) string

	mu      sync.Mutex
	replied int
	played  map[*Turn]bool
}

// Play returns a Player of one of the root's turns, in a workspace that may be elsewhere than the recorded one.
func (r *Run) Play(turn *Turn, workspace string) *Player {
	return &Player{turn: turn, played: map[*Turn]bool{}, move: func(text string) string { return movePath(text, r.Start.Workspace, workspace) }}
}

// StateIn returns the root's first state in a workspace that may be elsewhere than the recorded one.
func (r *Run) StateIn(workspace string) journal.State {
	state := journal.State{Dir: movePath(r.FirstState.Dir, r.Start.Workspace, workspace)}
	for _, entry := range r.FirstState.Env {
		state.Env = append(state.Env, movePath(entry, r.Start.Workspace, workspace))
	}
	return state
}

// Task is the turn's task.
func (p *Player) Task() string { return p.move(p.turn.Task) }

// Complete returns the next recorded reply, which costs nothing.
func (p *Player) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	switch end := p.turn.End; {
	case request.Summary:
		return agent.Reply{}, nil
	case p.replied < len(p.turn.Steps):
	case p.turn.Agent != journal.Root && end != nil && end.Status == journal.StatusInterrupted:
		select {
		case <-ctx.Done():
			return agent.Reply{}, context.Cause(ctx)
		case <-time.After(callerPatience):
			return agent.Reply{}, errors.New("the recording ends here, where the subagent's caller had ended")
		}
	default:
		return agent.Reply{}, &EndError{Recorded: end}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := p.turn.Steps[p.replied].Reply
	p.replied++
	reply.Usage, reply.Message.Text, reply.Message.Calls = agent.Usage{}, p.move(reply.Message.Text), slices.Clone(reply.Message.Calls)
	for i, call := range reply.Message.Calls {
		reply.Message.Calls[i].Arguments = p.move(call.Arguments)
	}
	return reply, nil
}

func (p *Player) call(id string) *Call {
	if p.replied > 0 {
		if call := p.turn.Steps[p.replied-1].Calls[id]; call != nil {
			return call
		}
	}
	return &Call{}
}

// Subagent returns the Player of the recorded subagent of that call, task and occurrence. Failing that it takes one
// whose task begins with the same line, since piped input may vary, and returns that task too. Without either, the
// Player has no replies.
func (p *Player) Subagent(call, task string, occurrence int) (player *Player, recordedTask string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	firstLine := func(text string) string { return strings.SplitN(text, "\n", 2)[0] }
	for _, fits := range []func(*Turn) bool{
		func(t *Turn) bool { return p.move(t.Task) == task && t.occurrence == occurrence },
		func(t *Turn) bool { return firstLine(p.move(t.Task)) == firstLine(task) },
	} {
		for _, turn := range p.call(call).Subagents {
			if !p.played[turn] && fits(turn) {
				p.played[turn] = true
				return &Player{turn: turn, move: p.move, played: map[*Turn]bool{}}, p.move(turn.Task)
			}
		}
	}
	return &Player{move: p.move, turn: &Turn{End: &journal.Outcome{Error: "the recording has no subagent with this task"}}}, ""
}

// Compare returns how a call's result, and the subagents that it started, differ from the recorded ones.
func (p *Player) Compare(call, result string) []*journal.Difference {
	p.mu.Lock()
	defer p.mu.Unlock()
	recorded := p.call(call)
	var differences []*journal.Difference
	if recorded.Result != nil && p.move(recorded.Result.Text) != result {
		want := p.move(recorded.Result.Text)
		differences = append(differences, &journal.Difference{
			Call: call, What: fmt.Sprintf("the result of step %d", p.replied), Recorded: want, Got: result,
			// Parallel subagents finish in any order. Nothing else has that excuse.
			Reordered: len(recorded.Subagents) > 1 && slices.Equal(sortedLines(want), sortedLines(result)),
		})
	}
	for _, turn := range recorded.Subagents {
		if !p.played[turn] {
			differences = append(differences, &journal.Difference{Call: call, What: "a subagent's task", Recorded: p.move(turn.Task)})
		}
	}
	return differences
}

func sortedLines(text string) []string { return slices.Sorted(strings.SplitSeq(text, "\n")) }

// movePath replaces a directory's path where it stands whole.
func movePath(text, from, to string) string {
	if from == to || len(from) < 2 {
		return text
	}
	inName := func(b byte) bool {
		return b == '_' || b == '-' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' || b >= 0x80
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, from)
		if out.WriteString(before); !found {
			return out.String()
		}
		// In a call's arguments a new line is written \n.
		joined := before != "" && inName(before[len(before)-1]) && !strings.HasSuffix(before, `\n`)
		if joined || after != "" && inName(after[0]) {
			out.WriteString(from)
		} else {
			out.WriteString(to)
		}
		text = after
	}
}
