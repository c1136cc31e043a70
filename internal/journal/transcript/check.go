package transcript

import (
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// checking is what the journal has of a turn's check.
type checking struct {
	// Check is nil if the turn had none. checkDir is set for the root's.
	Check    *journal.Check
	checkDir string
	results  []*journal.CheckResult
	// attempts are the subagents that did the work, if the Check has several.
	attempts []*Turn
}

func (c *checking) hasAttempts() bool { return c.Check != nil && c.Check.Attempts > 0 }

// addCheck follows the events of checks, after add has seen them.
func (l *loader) addCheck(a *Agent, event journal.Event) {
	turn, isRoot := l.turns[a], a == l.tree.Root
	if turn == nil {
		return
	}
	switch e := event.(type) {
	case *journal.TurnStart:
		turn.Check, turn.checkDir = e.Check, e.CheckDir
	case *journal.AgentStart:
		turn.Check = e.Check
		if parent := l.turns[a.Parent]; parent != nil && parent.hasAttempts() {
			parent.attempts = append(parent.attempts, turn)
			// They start side by side.
			slices.SortFunc(parent.attempts, func(a, b *Turn) int { return journal.CompareIDs(a.Agent, b.Agent) })
		}
	case *journal.Protection:
		if isRoot && e.Ended {
			l.Protected = ""
		} else if isRoot {
			l.Protected = e.Tree
		}
	case *journal.CheckResult:
		turn.results = append(turn.results, e)
		if isRoot && e.Feedback != "" {
			l.since = append(l.since, historyItem{task: e.Feedback})
		}
	case *journal.TurnEnd:
		if turn.hasAttempts() && e.Status == journal.StatusOK {
			answer := agent.Message{Role: agent.RoleAssistant, Text: e.Answer}
			l.addRootStep(newStep(agent.Reply{Message: answer}))
		}
	}
}

// LastCheck returns the check that held at the run's end, or nil, and the directory in which its command starts.
func (r *Run) LastCheck() (check *journal.Check, dir string) {
	return r.lastCheck, r.moved.move(r.lastCheckDir)
}

// Result is Answer, but an answer counts only once it has passed its turn's check.
func (r *Run) Result() (answer string, finished bool) {
	if r.idle {
		return agent.Answer(r.History()), true
	}
	if len(r.Turns) == 0 || r.Turns[len(r.Turns)-1].Check == nil {
		return r.Answer()
	}
	if end := r.Turns[len(r.Turns)-1].End; end != nil && end.Status == journal.StatusOK {
		return end.Answer, true
	}
	return "", false
}

// Check returns the check of the root's turn, or nil, and the directory in which its command starts.
func (p *Player) Check() (check *journal.Check, dir string) {
	if p.turn.Check == nil {
		return nil, ""
	}
	moved := *p.turn.Check
	moved.Until, moved.Protect = p.paths.move(moved.Until), p.paths.moveAll(moved.Protect)
	return &moved, p.paths.move(p.turn.checkDir)
}

// Attempts returns the Player of each of the turn's attempts, in order.
func (p *Player) Attempts() []*Player {
	var players []*Player
	for _, turn := range p.turn.attempts {
		players = append(players, newPlayer(turn, p.paths))
	}
	return players
}

// Status returns how the turn ended, or "" if it was cut off.
func (p *Player) Status() journal.Status {
	if p.turn.End == nil {
		return ""
	}
	return p.turn.End.Status
}

// CompareCheck returns a difference if a check has passed that failed in the recording, or the reverse. Its output is
// not compared, since tests print how long they took.
func (p *Player) CompareCheck(got *journal.CheckResult) []*journal.Difference {
	describe := func(r *journal.CheckResult) string {
		if r.Passed {
			return "the check passed"
		}
		return r.Reason
	}
	for _, recorded := range p.turn.results {
		if recorded.Try == got.Try && recorded.Passed != got.Passed {
			return []*journal.Difference{
				{What: fmt.Sprintf("check %d", got.Try), Recorded: describe(recorded), Got: describe(got)},
			}
		}
	}
	return nil
}
