package orchestrator

import (
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/image/hostenv"
	"github.com/nestbox/nestbox/internal/run/hint"
)

// uid returns the id that a run's commands are said to have. That is the owner's even on a rootless engine.
func (p *plan) uid(sandbox container.Info) int {
	if sandbox.NotOwner {
		return sandbox.UID
	}
	return p.location.UID
}

func processDefaults(sandbox container.Info) hostenv.Defaults {
	return hostenv.Current(sandbox.Image == image.Host)
}

func (p *plan) newAdviser(options Options, sandbox container.Info) *hint.Adviser {
	return &hint.Adviser{
		Workspace: p.location.Root, HostImage: sandbox.Image == image.Host, ShareTools: options.Sandbox.ShareTools,
		AsRoot: sandbox.UID == 0,
	}
}
