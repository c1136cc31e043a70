package orchestrator

import (
	"cmp"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/image/hostenv"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/hint"
	"github.com/nestbox/nestbox/sandbox"
)

// repeatSandbox returns the options' sandbox with the user of the run that this one starts from, and in a replay with
// its shared tools. A resumed run sees no more than the options allow, and a journal from elsewhere decides nothing.
func (p *plan) repeatSandbox(options Options, warn func(string)) sandbox.Options {
	now, from := options.Sandbox, cmp.Or(p.from.resumed, p.from.replayed)
	if from == nil || from.Sandbox == nil {
		return now
	}
	if p.from.resumed != nil && now.ShareTools && !from.Sandbox.ShareTools && !options.Overrides.ShareTools {
		now.ShareTools = false
		warn(droppedWarning([]string{"--share-tools"}))
	}
	then, ownReplay := from.Sandbox, options.Replay != "" && p.isOwnRun(options.Replay, from.Start.Run)
	if ownReplay || p.from.resumed != nil {
		now.User = cmp.Or(now.User, then.User)
	}
	now.ShareTools = now.ShareTools || ownReplay && then.ShareTools
	if then.User != "" && now.User == "" {
		warn("the earlier run's commands ran as another user; to repeat that, add its --user")
	}
	if then.ShareTools && !now.ShareTools {
		warn("the earlier run's commands saw the tools that you have installed; to repeat that, add --share-tools")
	}
	return now
}

// uid returns the id that a run's commands are said to have. That is the owner's even on a rootless engine.
func (p *plan) uid(info container.Info) int {
	if info.NotOwner {
		return info.UID
	}
	return p.location.UID
}

func processDefaults(info container.Info) run.Defaults {
	return run.Defaults(hostenv.Current(info.Image == image.Host))
}

func (p *plan) newAdviser(options Options, info container.Info) *hint.Adviser {
	adviser := &hint.Adviser{AsRoot: info.UID == 0}
	if info.Image == image.Host {
		adviser.Machine = hostTools{p.location.Root, options.Sandbox.ShareTools}
	}
	return adviser
}

// hostTools is the hint.Machine of the host image.
type hostTools struct {
	workspace  string
	shareTools bool
}

func (m hostTools) AbsentProgram(name string) (hint.Absent, bool) {
	found, ok := hostroot.AbsentProgram(m.workspace, name, m.shareTools)
	return hint.Absent(found), ok
}

func (m hostTools) AbsentInterpreter() (hint.Absent, bool) {
	found, ok := hostroot.AbsentInterpreter(m.workspace, m.shareTools)
	return hint.Absent(found), ok
}
