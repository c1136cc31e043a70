package run

import (
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/loss"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace"
)

// rate rates an agent's next command. The model's own word on the risk can only raise the tier.
func (g Gate) rate(a *Agent, c Command, coverage undo.Coverage) risk.Rating {
	files := writableFiles(a.Workspace, coverage)
	env := risk.Environment{
		UID: a.Workspace.Host.Location.UID, Dir: a.Shell.Dir, Home: container.Home, Uncovered: coverage.None(),
		NotUndoable: files.Overwrites,
	}
	if c.Origin != FromAsk {
		variables := slices.Concat(a.Rights.Env, c.Spec.Env, a.Shell.Env)
		for i, entry := range variables {
			// A reason quotes only the beginning of a value, which the redactor would not know.
			if g.Redactor.String(entry) != entry {
				variables[i], _, _ = strings.Cut(entry, "=")
			}
		}
		env.Sandbox = files.Sandbox(variables)
	}
	rating := a.Rights.Rules.Rate(c.Spec.Script, env)
	if claimed, err := risk.ParseTier(c.Risk); err == nil && claimed > rating.Tier {
		return risk.Rating{Tier: claimed, Reasons: []string{"the model rates it " + claimed.String()}}
	}
	return rating
}

func writableFiles(w *workspace.Workspace, coverage undo.Coverage) loss.Files {
	files := loss.Files{Root: w.Host.Location.Root, Rules: w.Host.Rules, Sources: map[string]string{}}
	if coverage.None() {
		files.NotUndoable = []string{files.Root}
	}
	for _, rel := range coverage.LeftOut() {
		files.NotUndoable = append(files.NotUndoable, path.Join(files.Root, rel))
	}
	for _, m := range w.Extra() {
		if !m.ReadOnly {
			files.NotUndoable, files.Sources[m.Target] = append(files.NotUndoable, m.Target), m.Source
		}
	}
	return files
}
