package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

const (
	// shortestKey tells a key from the placeholder of a local server, such as "ollama", which is no secret.
	shortestKey = 8
	// maskAttempts bounds how often a command waits for a new container because a masked file has moved.
	maskAttempts = 8
)

func newRedactor(options Options) *redact.Redactor {
	values := options.Secrets.Values
	if key := optionsOf(options.Model).APIKey; len(key) >= shortestKey {
		values = append(slices.Clone(values), key)
	}
	return redact.New(values...)
}

// startMasks searches the workspace and the user's mounts.
func (r *Run) startMasks() error {
	secrets := r.options.Secrets
	options := mask.Options{
		Workspace: r.workspace, Hidden: r.root.space.HiddenDirs(), Mask: secrets.Mask, Unmask: secrets.Unmask,
		Memory:  filepath.Join(appdir.OfWorkspace(r.options.StateDir, r.workspace.Root), "masks.json"),
		NoWatch: r.kind() == journal.KindExec, Warn: func(text string) { r.warn(text) },
	}
	for _, file := range secrets.Files {
		if file, err := locate.Resolve(file); err == nil {
			options.Always = append(options.Always, file)
		}
	}
	for _, m := range r.root.space.Extra() {
		if info, err := os.Stat(m.Source); err == nil && info.IsDir() {
			options.Mounted = append(options.Mounted, m.Source)
		}
	}
	var err error
	if r.masks, err = mask.Start(options); err != nil {
		return optionsError(err)
	}
	return nil
}

// masked returns a view's mounts with the masks that hold now.
func (r *Run) masked(list []container.Mount) ([]container.Mount, error) {
	masks, err := r.masks.Masks()
	if err != nil {
		return nil, err
	}
	return mounts.Masked(list, masks)
}

// withMasks calls start with the masked mounts, and again if a masked file has moved before anything ran.
func (r *Run) withMasks(ctx context.Context, mounts []container.Mount, start func([]container.Mount) error) error {
	for attempt := 1; ; attempt++ {
		masked, err := r.masked(mounts)
		if err == nil {
			err = start(masked)
		}
		if !errors.Is(err, container.ErrMoved) || attempt == maskAttempts || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Duration(attempt-1) * 20 * time.Millisecond)
	}
}

// runMasked is the only way that the run's containers are given work.
func (r *Run) runMasked(ctx context.Context, spec container.Spec) (result container.Result, err error) {
	result.State = spec.State
	err = r.withMasks(ctx, spec.Mounts, func(masked []container.Mount) error {
		attempt := spec
		attempt.Mounts = masked
		result, err = r.sandbox.Run(ctx, attempt)
		return err
	})
	return result, err
}

// writing tells the masks when a command can write. One that waits for subagents does not count, so that a secret
// which the host makes between their commands is still masked.
type writing struct {
	// masks is nil for a command that can write nothing of the host's.
	masks *mask.Tracker
	mu    sync.Mutex
	// level is 1 while the command runs, less 1 for each subagent that it waits for.
	level int
}

func (w *writing) change(by int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := max(w.level, 0)
	if w.level += by; w.masks != nil && max(w.level, 0) != before {
		w.masks.Writers(by)
	}
}

// maskedPaths returns the masked files of the workspace, from its root.
func (r *Run) maskedPaths() []string {
	// A failure stops the next command.
	masks, _ := r.masks.Masks()
	var paths []string
	for _, m := range masks {
		if rel, ok := strings.CutPrefix(m.Path, r.workspace.Root+"/"); ok && m.Content == "" {
			paths = append(paths, rel)
		}
	}
	return paths
}

// isConcealed reports whether a file of the workspace is, or links to, one that commands cannot read.
func (r *Run) isConcealed(name string) bool {
	path, err := locate.Resolve(filepath.Join(r.workspace.Root, name))
	masks, _ := r.masks.Masks()
	return err == nil && (r.root.space.Hides(path) ||
		slices.ContainsFunc(masks, func(m mask.Mask) bool { return locate.Within(path, m.Path) }))
}

// describeMasked lists some of the paths, which come from the workspace and so are quoted.
func describeMasked(paths []string) string {
	const most = 20
	text := strings.Trim(fmt.Sprintf("%q", paths[:min(len(paths), most)]), "[]")
	if len(paths) > most {
		text += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return "masked as secrets, so they read as empty and cannot be changed (the user can pass --unmask): " + text
}

// newlyMasked returns the masked files that the agent has not been told of.
func (n *node) newlyMasked() []string {
	paths := n.run.maskedPaths()
	fresh := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return slices.Contains(n.toldMasked, path) })
	n.toldMasked = paths
	return fresh
}
