package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

const maxInstructions = 64 << 10

// Prompts makes the system prompts of a run's agents.
type Prompts struct {
	// Environment is completed by Supervisor.Probe.
	Environment prompt.Environment
	// ProbeContainer is container.Pool's Probe.
	ProbeContainer func(ctx context.Context, mounts []container.Mount) (container.Info, error)
}

// Probe learns what the prompts say of the sandbox and the workspace. It waits for the first container, so that a
// sandbox which cannot work costs no tokens. No agent may be at work.
func (s *Supervisor) Probe(ctx context.Context, root *Agent) error {
	env, host := &s.Prompts.Environment, root.Workspace.Host
	err := host.Masks.Do(ctx, likelyMounts(root, FromModel), func(masked []container.Mount) (err error) {
		env.Sandbox, err = s.Prompts.ProbeContainer(ctx, masked)
		return err
	})
	if err != nil {
		return s.Life.SandboxFailed(ctx, err)
	}
	env.Instructions = s.Redactor.String(readInstructions(host, func(text string) { s.Log.Notice(journal.Root, text) }))
	return nil
}

func readInstructions(host *workspace.Host, warn func(string)) string {
	if host.Masks.Hides("AGENTS.md") {
		warn("AGENTS.md is left out, because it is masked or leads to a file that is")
		return ""
	}
	data, more, err := locate.ReadFile(host.Location.Root, "AGENTS.md", maxInstructions)
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	} else if err != nil {
		warn(fmt.Sprintf("AGENTS.md is left out (%v); make it a file inside the workspace", err))
		return ""
	}
	if _, err := textfile.DecodeLossy(data); err != nil {
		warn(fmt.Sprintf("the model may not be able to read AGENTS.md: %v", err))
	}
	text := strings.TrimSpace(textfile.Lenient(data))
	if more {
		warn(fmt.Sprintf("only the first %d KiB of AGENTS.md go into the prompt; shorten it", maxInstructions>>10))
		text += "\n[The file goes on. Read the rest if you need it.]"
	}
	return text
}

// system returns the system prompt of an agent whose workspace is, or is about to be, of the given kind.
func (p *Prompts) system(loop *Loop, kind mounts.Kind) string {
	a := loop.agent
	facts := prompt.Agent{
		Depth: a.depth(), Dir: a.Shell.Dir, Kind: kind, Rights: a.Rights,
		CanCommit: a.Workspace.HasGit(), Masked: loop.newlyMasked(), Mounts: a.Workspace.Extra(),
	}
	// Only a copy lacks anything, and the answer would have to wait for the root's first snapshot.
	if kind == mounts.Private || p.Environment.Sandbox.Remote != "" {
		facts.LeftOut = a.Workspace.Host.Dir.LeftOut()
	}
	return p.Environment.SystemPrompt(facts)
}
