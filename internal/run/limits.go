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

// limitNote says which limit was hit, and what the user and the model can each do about it.
type limitNote struct{ what, user, model string }

func (l Limits) note(hit container.Limit) limitNote {
	size := func(bytes int64) string { return units.BytesSize(float64(bytes)) }
	switch hit {
	case container.LimitMemory:
		return limitNote{
			"memory limit of " + size(l.Memory) + " reached, and a process was killed", "--memory raises it",
			"run fewer jobs at once, or work on less data at a time",
		}
	case container.LimitPIDs:
		return limitNote{
			fmt.Sprintf("process limit of %d reached, and a process or thread could not start", l.PIDs),
			"--pids raises it", "run fewer jobs or threads at once",
		}
	case container.LimitTime:
		return limitNote{
			fmt.Sprintf("timed out after %v", l.Timeout),
			"--timeout raises the limit, and --agent-wait the time allowed for subagents", l.timeAdvice(),
		}
	case container.LimitDisk:
		return limitNote{
			"disk limit of " + size(l.Disk) + " written reached", "--disk raises it", "write less in one command",
		}
	case container.LimitOutput:
		return limitNote{
			"output limit of " + size(l.MaxOutput) + " reached",
			"send the output to a file, or the user can raise --max-output", "filter the output, or send it to a file",
		}
	default:
		return limitNote{
			"disk limit: the disk is nearly full, and this command was writing the most",
			"free some space, since --disk cannot raise this", "remove files that you made and no longer need",
		}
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

// describe tells the user of each limit that was hit, and how to raise it.
func (l Limits) describe(hit []container.Limit) []string {
	var notes []string
	for _, limit := range hit {
		note := l.note(limit)
		notes = append(notes, note.what+"; "+note.user)
	}
	return notes
}

// advise tells the model of each limit that was hit, and how to stay within it.
func (l Limits) advise(hit []container.Limit) []string {
	var notes []string
	for _, limit := range hit {
		note := l.note(limit)
		notes = append(notes, note.what+"; "+note.model)
	}
	return notes
}
