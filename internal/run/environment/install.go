package environment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// An install leaves its results in three places: the workspace, the workspace's cache, and the rest of $HOME, which is
// then moved into that cache. The receipt says how a later run can tell, without a container, that all are still there.

// receipt describes the last install that succeeded in a workspace.
type receipt struct {
	Run string    `json:"run"`
	At  time.Time `json:"at"`
	// Recipe is the digest of the commands and of what they ran on.
	Recipe string `json:"recipe"`
	// Cache identifies the volume of $HOME/.cache, or what the host keeps of a worker's.
	Cache string  `json:"cache"`
	Locks []input `json:"locks,omitempty"`
	// Outputs are paths in the workspace.
	Outputs []string `json:"outputs,omitempty"`
}

func receiptPath(stateDir, workspace string) string {
	return filepath.Join(appdir.OfWorkspace(stateDir, workspace), "install.json")
}

// Undone tells the next run in a workspace to install again, if the run whose changes were undone has installed.
func Undone(stateDir, workspace, runID string) error {
	if path := receiptPath(stateDir, workspace); load[receipt](path).Run == runID {
		return os.Remove(path)
	}
	return nil
}

func (m *Maker) installRecipe() string {
	return digest([]string{m.Image, m.Executor.Redactor.String(fmt.Sprintf("%q %q", m.Setup, m.Install))})
}

// due returns why the install has to run, or "" if it need not.
func (m *Maker) due(ctx context.Context, last receipt) (why string, err error) {
	f := m.files()
	switch {
	case m.Installed && m.Rebuild.IsZero():
		return "", nil
	case last.Recipe == "":
		return "it has not run here yet", nil
	case last.At.Before(m.Rebuild):
		return "--rebuild is given", nil
	case last.Recipe != m.installRecipe():
		return "the commands or the image have changed", nil
	}
	if why := last.outdated(f); why != "" {
		return why, nil
	}
	cache, err := m.cacheID(ctx)
	if err != nil {
		return "", m.Executor.Life.SandboxFailed(ctx, err)
	} else if cache != last.Cache {
		return "the workspace's cache is gone", nil
	}
	return m.leftOut(ctx, last)
}

// outdated says which lock file has changed, or which output is gone.
func (r receipt) outdated(f files) (why string) {
	for i, now := range f.current(r.Locks) {
		if now.Digest != r.Locks[i].Digest {
			return now.Path + " has changed"
		}
	}
	for _, name := range lockFiles(f.names()) {
		if !slices.ContainsFunc(r.Locks, func(one input) bool { return one.Path == name }) {
			return name + " is new"
		}
	}
	for _, name := range r.Outputs {
		if f.kind(name) == absent {
			return name + " is gone"
		}
	}
	return ""
}

// leftOut says which output the copy on a remote engine does not get.
func (m *Maker) leftOut(ctx context.Context, last receipt) (why string, err error) {
	if !m.Remote || len(last.Outputs) == 0 {
		return "", nil
	}
	dir := m.Root.Agent.Workspace.Host.Dir
	if _, err := dir.Read(ctx); err != nil {
		return "", err
	}
	for _, name := range dir.LeftOut() {
		if slices.Contains(last.Outputs, name) {
			return name + " is too large to copy to the engine", nil
		}
	}
	return "", nil
}

func (m *Maker) installIfDue(ctx context.Context, event *journal.Environment) error {
	path := receiptPath(m.StateDir, m.workspace())
	if why, err := m.due(ctx, load[receipt](path)); why == "" || err != nil {
		return err
	}
	unlock, err := m.lock(ctx, path, "install")
	if err != nil {
		return err
	}
	defer unlock()
	last := load[receipt](path)
	why, err := m.due(ctx, last)
	if why == "" || err != nil {
		return err
	}
	if len(m.Network.Allow) < len(m.Hosts) {
		// To try would be worse: `npm ci` first removes what is installed.
		m.notice("the earlier run's install is not repeated, although %s; to repeat it, add --setup-allow-host %s",
			why, strings.Join(m.Hosts, ","))
		return nil
	}
	if last.Recipe != "" {
		m.notice("installing again, since %s", why)
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	event.Installed = true
	return m.installNow(ctx, path)
}

func (m *Maker) installNow(ctx context.Context, path string) error {
	f := m.files()
	named := f.current(inputsAt(namedPaths(m.Install)))
	var before, after []string
	err := m.Root.Do(ctx, func() (err error) {
		if before, err = m.survey(ctx); err != nil {
			return err
		}
		stage := run.Stage{Mounts: m.installLayout().InstallMounts(), OwnNetwork: true}
		_, err = m.runPhase(ctx, m.install(), stage, m.Root.Agent.Rights.Env, container.Spec{})
		if errors.Is(err, errFailed) && m.Root.Agent.Rights.ReadOnly {
			return fmt.Errorf("%w\nIf it has to write the workspace, install in a run without --read-only first", err)
		} else if err != nil {
			return err
		}
		if err := m.keepHome(ctx, stage.Mounts); err != nil {
			return err
		}
		if err := m.keepCache(ctx); err != nil {
			return err
		}
		after, err = m.survey(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if holds, err := m.holdsForLaterRuns(ctx); !holds {
		return err
	}

	locks := lockFiles(after)
	for i, now := range f.current(named) {
		// A file that the commands have written is no input, and the user may well edit it.
		if now.Digest == named[i].Digest && f.kind(now.Path) == regularFile {
			locks = append(locks, now.Path)
		}
	}
	r := receipt{
		Run: m.RunID, At: time.Now(), Recipe: m.installRecipe(),
		Locks: f.current(inputsAt(locks)), Outputs: outputs(before, after),
	}
	if r.Cache, err = m.cacheID(ctx); err != nil {
		return m.Executor.Life.SandboxFailed(ctx, err)
	}
	if err := save(path, r); err != nil {
		m.notice("the next run has to install again: %v", err)
	}
	return nil
}

// installLayout has the workspace's cache itself also where agents get only a layer over it, so that later runs find
// the downloads. That is, unless an agent has had a hand in the files that say what is installed.
func (m *Maker) installLayout() *mounts.Layout {
	layout := m.Root.Agent.Workspace.Layout
	if m.Fresh {
		layout = layout.WithCacheLayer("")
	}
	return layout
}

// holdsForLaterRuns is false if some of the install's results are only in this run's copies.
func (m *Maker) holdsForLaterRuns(ctx context.Context) (bool, error) {
	review := m.Root.Files.Review()
	if review == nil || !m.Fresh || m.OnBranch {
		return review == nil, nil
	}
	tree, err := review.Collect(ctx, func(string) {})
	if err != nil {
		return false, m.Executor.Life.SandboxFailed(ctx, err)
	}
	return tree == review.Base(), nil
}

// keepHomeScript copies all of $HOME but the cache into the cache. Go makes its directories read-only. The links to the
// image's npm packages stay out, since each $HOME gets its own. A relative link that leaves $HOME, as that of
// `npm install -g ./pkg` does, would lead elsewhere from its new place.
const keepHomeScript = `kept=` + protocol.KeptHome + `
if [ -e $kept ]; then chmod -R u+w $kept; rm -rf $kept || exit; fi
for link in .local/lib/node_modules/* .local/lib/node_modules/@*/*; do
	if [ -L "$link" ]; then case $(readlink "$link") in /*/lib/node_modules/*) rm "$link" ;; esac; fi
done
for link in .local/bin/*; do
	if [ -L "$link" ] && [ ! -e "$link" ]; then rm "$link"; fi
done
for name in * .[!.]* ..?*; do
	if [ "$name" != .cache ] && { [ -e "$name" ] || [ -L "$name" ]; }; then
		mkdir -p $kept && cp -a "./$name" $kept/ || exit
	fi
done
find . -path ./.cache -prune -o -type l -print | while IFS= read -r link; do
	if [ -e "$link" ] && [ ! -e "$kept/$link" ]; then ln -sfn "$(readlink -f "$link")" "$kept/$link" || exit; fi
done`

func (m *Maker) keepHome(ctx context.Context, mounts []container.Mount) error {
	output := truncate.New(1000)
	result, err := m.Executor.RunnerOf(m.Root.Agent).Run(ctx,
		container.Spec{Script: keepHomeScript, Mounts: mounts, Dir: container.Home, Stdout: output})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("cannot keep what the install has left in $HOME: %s", strings.TrimSpace(output.String()))
	}
	if err != nil {
		return m.Executor.Life.SandboxFailed(ctx, err)
	}
	return nil
}
