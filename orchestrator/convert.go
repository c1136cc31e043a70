package orchestrator

import (
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/sandbox"
)

// The public API speaks in the types of package sandbox, and a run in those of package container.

func containerOptions(o sandbox.Options) container.Options {
	return container.Options{
		Image: o.Image, ToolboxBase: o.ToolboxBase, Guest: o.Guest, Runtime: o.Runtime, Project: o.Project,
		Shared: o.Shared, UID: o.UID, GID: o.GID, Limits: container.Limits(o.Limits), ID: o.ID, Progress: o.Progress,
		User: o.User, ShareTools: o.ShareTools, Engine: container.EngineChoice(o.Engine),
	}
}

func publicResult(r container.Result) sandbox.Result {
	return sandbox.Result{
		ExitCode: r.ExitCode, Hit: protocol.Convert[sandbox.Limit](r.Hit), State: sandbox.State(r.State),
		Dropped: r.Dropped, DirGone: r.DirGone, Leftover: r.Leftover, Container: r.Container, Duration: r.Duration,
	}
}
