package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/proof/witness"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// sharedTmp is a /tmp like that of a run.
var sharedTmp = container.Mount{Kind: container.Scratch, Source: "proof-tmp", Target: "/tmp"}

// isolation returns no report if the witness has given none.
func isolation(ctx context.Context, s Subject) (*witness.Report, []Finding) {
	mounts := slices.DeleteFunc(slices.Clone(s.Mounts), func(m container.Mount) bool { return m.Target == "/tmp" })
	mounts = append(mounts, sharedTmp,
		container.Mount{Kind: container.Scratch, Source: "proof-read-only", Target: protocol.LayerDir, ReadOnly: true})
	args := []string{witness.Look}
	for _, m := range mounts {
		args = append(args, m.Target)
	}
	r, err := ask[witness.Report](ctx, s.Runner, witnessSpec(mounts, args...))
	if _, refused := errors.AsType[container.MountError](err); refused {
		return nil, []Finding{broken("mounts", err.Error())}
	} else if err != nil {
		return nil, []Finding{broken("sandbox", err.Error()+tryAnother)}
	}
	return &r, []Finding{signals(r), rights(r), network(r), mountState(r, mounts)}
}

func signals(r witness.Report) Finding {
	if r.Signal != "" {
		return broken("signals", "a command cannot stop its own processes ("+r.Signal+"); AppArmor denies that "+
			"under crun if the engine sets no-new-privileges, so remove that from its configuration, or use runc")
	}
	return kept("signals", "a command can stop its own processes")
}

func rights(r witness.Report) Finding {
	switch {
	case len(r.Capabilities) > 0:
		return broken("rights", "commands have capabilities ("+strings.Join(r.Capabilities, ", ")+")"+tryAnother)
	case !r.NoNewPrivileges:
		return broken("rights", "commands can gain privileges through setuid programs"+tryAnother)
	case r.GVisor:
		return kept("rights", "no capabilities, no new privileges, and gVisor's kernel")
	case !r.Seccomp:
		return broken("rights", "commands have no seccomp filter; turn seccomp on in the engine's configuration")
	}
	return kept("rights", "no capabilities, no new privileges, and a seccomp filter")
}

func network(r witness.Report) Finding {
	if len(r.Interfaces) > 0 {
		return broken("network", "commands have the network interface "+strings.Join(r.Interfaces, ", ")+tryAnother)
	}
	return kept("network", "no interface and no route but loopback")
}

func mountState(r witness.Report, mounts []container.Mount) Finding {
	state := map[bool]string{false: "writable", true: "read-only"}
	for _, m := range append([]container.Mount{{Target: "/", ReadOnly: true}}, mounts...) {
		switch readOnly, mounted := r.ReadOnly[m.Target]; {
		case !mounted:
			return broken("mounts", "the engine has not mounted "+m.Target+tryAnother)
		case readOnly && !m.ReadOnly && m.Kind == container.Bind:
			return doubtful("mounts", m.Target+" is read-only on the engine's machine; mount it writable there")
		case readOnly != m.ReadOnly:
			return broken("mounts",
				fmt.Sprintf("%s is %s, and should be %s", m.Target, state[readOnly], state[m.ReadOnly])+tryAnother)
		}
	}
	return kept("mounts", "the image and each read-only mount are read-only, with all that is mounted below them")
}

// remains looks, from a second container, for the file and the process that the first has left.
func remains(ctx context.Context, runner container.Runner, first witness.Report) []Finding {
	left, err := ask[witness.Remains](ctx, runner, witnessSpec([]container.Mount{sharedTmp}, witness.Follow))
	switch {
	case err != nil:
		return []Finding{broken("tmp", err.Error()+tryAnother)}
	case !left.File:
		return []Finding{broken("tmp", "a file that one command wrote to /tmp was gone for the next"+tryAnother)}
	}
	tmp := kept("tmp", "one /tmp, which keeps its files from one command to the next")
	if first.TmpMounts != 1 {
		tmp = broken("tmp", fmt.Sprintf("/tmp has %d mounts, so files there can vanish", first.TmpMounts)+tryAnother)
	}
	if left.Process {
		return []Finding{tmp, broken("leftovers", "a background process outlived its command"+tryAnother)}
	}
	return []Finding{tmp, kept("leftovers", "a background process ended with its command")}
}

func timeout(ctx context.Context, runner container.Runner) Finding {
	spec := witnessSpec(nil, witness.Wait)
	spec.Timeout = 50 * time.Millisecond
	result, err := runner.Run(ctx, spec)
	switch {
	case err != nil:
		return broken("timeout", err.Error()+tryAnother)
	case !slices.Contains(result.Hit, container.LimitTime):
		return broken("timeout", "a command ran past its time-out"+tryAnother)
	case result.Abandoned:
		return doubtful("timeout", "the host had to cut off a command at its time-out; "+
			"if the machine is not overloaded, use another engine or --runtime")
	}
	return kept("timeout", "a command was stopped at its time-out")
}

// overlays tests how private workspaces are made. They work without, so nothing here is Broken.
func overlays(ctx context.Context, runner container.Runner) Finding {
	layer := container.Mount{Kind: container.Scratch, Source: "proof-layer", Target: protocol.LayerDir}
	overlay := container.Mount{
		Kind: container.Overlay, Source: layer.Source + "/" + witness.Slot, Target: protocol.CopyDir,
	}
	var renames witness.Renames
	_, err := run(ctx, runner, witnessSpec([]container.Mount{layer}, witness.MakeLayer))
	if err == nil {
		renames, err = ask[witness.Renames](ctx, runner, witnessSpec([]container.Mount{overlay}, witness.Change))
	}
	switch {
	case err != nil:
		return doubtful("overlays", "private workspaces are full copies, which is slower; overlays need the engine's "+
			"data on a local disk, and without root Linux 5.11; set sandbox.plain_copies to skip them\n"+err.Error())
	case !renames.Directories:
		return doubtful("overlays", "in private workspaces, git mv cannot rename a directory; "+
			"set kernel.yama.ptrace_scope to at most 1, or set sandbox.plain_copies")
	}
	return kept("overlays", "private workspaces are overlays")
}
