package sandbox

import (
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

func (o Options) internal() container.Options {
	return container.Options{
		Image: o.Image, ToolboxBase: o.ToolboxBase, Guest: o.Guest, Runtime: o.Runtime, Project: o.Project,
		Shared: o.Shared, UID: o.UID, GID: o.GID, Limits: container.Limits(o.Limits), ID: o.ID, Progress: o.Progress,
		User: o.User, ShareTools: o.ShareTools, Engine: container.EngineChoice(o.Engine),
	}
}

func (s Spec) internal() container.Spec {
	return container.Spec{
		Script: s.Script, Argv: s.Argv, Mounts: internalMounts(s.Mounts), Dir: s.Dir, Env: s.Env,
		State: container.State(s.State), Timeout: s.Timeout, MaxOutput: s.MaxOutput,
		Stdin: s.Stdin, Stdout: s.Stdout, Stderr: s.Stderr, Terminal: container.Sizes(s.Terminal),
		NoDiskLimit: s.Wiring.NoDiskLimit, MaxPause: s.Wiring.MaxPause,
		Serve: s.Wiring.Serve, Ports: s.Wiring.Ports, Started: s.Wiring.Started,
	}
}

func internalMounts(mounts []Mount) []container.Mount {
	var converted []container.Mount
	for _, m := range mounts {
		converted = append(converted, container.Mount{
			Kind: container.MountKind(m.Kind), Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly,
			Masks: container.Inodes{File: m.Covers.File, Dir: m.Covers.Folder},
		})
	}
	return converted
}

func publicResult(r container.Result) Result {
	return Result{
		ExitCode: r.ExitCode, Hit: protocol.Convert[Limit](r.Hit), State: State(r.State),
		Dropped: r.Dropped, DirGone: r.DirGone, Leftover: r.Leftover, Container: r.Container, Duration: r.Duration,
	}
}

func publicInfo(i container.Info) Info {
	return Info{
		Engine: i.Engine, EngineCPUs: i.EngineCPUs, EngineMemory: i.EngineMemory, Image: i.Image, User: i.User,
		Blind: i.Remote, Limits: Limits(i.Limits), Shell: i.Shell, System: i.System, Warnings: i.Warnings,
	}
}
