package run

import (
	"cmp"
	"fmt"
	"time"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/container"
)

// Limits bound one command. A value that is not positive is no limit.
type Limits struct {
	container.Limits
	// Timeout bounds the command, and AgentWait the time that it may spend besides on waiting for subagents.
	Timeout, AgentWait time.Duration
	// MaxTimeout bounds a model's call, whatever time-out it asks for.
	MaxTimeout time.Duration
	MaxOutput  int64
}

// callTimeout returns the time-out of a model's call, which has asked for one unless asked is zero.
func (l Limits) callTimeout(asked time.Duration) time.Duration {
	timeout := cmp.Or(asked, l.Timeout)
	if l.MaxTimeout > 0 && (timeout <= 0 || timeout > l.MaxTimeout) {
		return l.MaxTimeout
	}
	return max(timeout, 0)
}

// notes say which limits were hit, how the user can raise each, and how the model can stay within it.
func (l Limits) notes(hit []container.Limit) (notes []note) {
	for _, limit := range hit {
		what, user, model := l.describe(limit)
		n := remedyNote(what+"; ", user, model)
		// The model can ask for more time itself.
		n.quiet = limit == container.LimitTime && l.Timeout != l.MaxTimeout
		notes = append(notes, n)
	}
	return notes
}

func (l Limits) describe(hit container.Limit) (what, user, model string) {
	size := func(bytes int64) string { return units.BytesSize(float64(bytes)) }
	switch hit {
	case container.LimitMemory:
		return "memory limit of " + size(l.Memory) + " reached, and a process was killed", "--memory raises it",
			"run fewer jobs at once, or work on less data at a time"
	case container.LimitPIDs:
		return fmt.Sprintf("process limit of %d reached, and a process or thread could not start", l.PIDs),
			"--pids raises it", "run fewer jobs or threads at once"
	case container.LimitTime:
		return fmt.Sprintf("timed out after %v", l.Timeout),
			"--timeout raises the limit, and --agent-wait the time allowed for subagents", l.timeAdvice()
	case container.LimitDisk:
		return "disk limit of " + size(l.Disk) + " written reached", "--disk raises it", "write less in one command"
	case container.LimitOutput:
		return "output limit of " + size(l.MaxOutput) + " reached",
			"send the output to a file, or the user can raise --max-output", "filter the output, or send it to a file"
	default:
		return "disk limit: the disk is nearly full, and this command was writing the most",
			"free some space, since --disk cannot raise this", "remove files that you made and no longer need"
	}
}

func (l Limits) timeAdvice() string {
	switch {
	case l.MaxTimeout <= 0:
		return `if it needs longer, send it again with a larger "timeout"`
	case l.Timeout < l.MaxTimeout:
		return fmt.Sprintf(`if it needs longer, send it again with a "timeout" of up to %g`, l.MaxTimeout.Seconds())
	}
	return "no call gets longer, so do it in parts, or run it with `svc start NAME -- COMMAND` and read `svc logs NAME`"
}
