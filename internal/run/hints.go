package run

import "github.com/nestbox/nestbox/internal/run/hint"

// giveHints tells the user of the flags that would have let a command work as it does on their machine.
func (e *Executor) giveHints(x *execution, exitCode int) {
	// Neither a service from another image nor a set-up has any use for them.
	if x.listed != nil || x.Stage.AsRoot != nil {
		return
	}
	c := hint.Command{
		Failed: exitCode != 0, Output: x.tail.String(), Env: x.agent.Rights.Env, Refused: x.traffic.wantedFlags(),
	}
	e.Log.Notice(x.agent.ID, e.Hints.Advise(c)...)
}

// wantedFlags returns the flags that would have allowed the connections which were refused.
func (t *traffic) wantedFlags() (flags []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for d := range t.seen {
		if !d.Allowed && !t.confined && !t.final {
			flags = append(flags, d.Flag)
		}
	}
	return flags
}
