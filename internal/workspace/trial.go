package workspace

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxTrialCopy bounds, in bytes, what a trial copy gets besides its tree.
const maxTrialCopy = 10 << 30

// TrialOptions describe a trial copy.
type TrialOptions struct {
	// Name must be new to the run.
	Name string
	Tree snapshot.Hash
	// Alone says that no command can write the user's directory during the copy's life. What is too large for a
	// snapshot can then be mounted read-only, which is quicker than to copy it.
	Alone bool
	// Writable copies it all the same, within a limit, since a build writes there.
	Writable bool
	// On is as in ForkOptions.
	On   *Site
	Warn func(string)
}

// Trial returns a copy of a tree for one command whose changes nobody wants, and the function that discards it. The
// copy also has what the workspace has and no tree can hold. Its git directory has the workspace's commits and index,
// but none of the settings and hooks that commands have made.
func (w *Workspace) Trial(ctx context.Context, options TrialOptions) (_ *Workspace, discard func(), err error) {
	tree, large, err := w.largePaths(options.Tree)
	if err != nil {
		return nil, nil, err
	}
	fork := ForkOptions{Name: options.Name, Base: tree, Tree: tree, On: options.On, forTrial: true}
	var copied, missing []string
	room := int64(maxTrialCopy)
	for _, one := range large {
		switch {
		case (options.Writable || !options.Alone) && one.size <= room:
			copied, room = append(copied, one.path), room-one.size
		case options.Alone:
			fork.shown = append(fork.shown, one.path)
		default:
			missing = append(missing, one.path)
		}
	}
	if len(missing) > 0 {
		options.Warn("the check does not get these, which are too large to copy: " + truncate.List(missing))
	}
	trial, err := w.Fork(ctx, fork)
	if err != nil {
		return nil, nil, err
	}
	discard = func() {
		trial.Release()
		trial.Discard()
		trial.DiscardGit()
		trial.git.remove(options.Name)
	}
	if err := w.copyInto(ctx, trial, copied, options.Warn); err != nil {
		discard()
		return nil, nil, err
	}
	return trial.Workspace, discard, nil
}

type largePath struct {
	path string
	size int64
}

// largePaths returns a tree without the files whose content is not stored. It lists those, and what the snapshots leave
// out, smallest first. A copy has neither, or has them mounted.
func (w *Workspace) largePaths(tree snapshot.Hash) (snapshot.Hash, []largePath, error) {
	if _, isCopy := w.files.(volumeFiles); isCopy {
		return tree, nil, nil
	}
	store := w.Host.Store
	unstored, err := store.Unstored(tree)
	if err != nil {
		return tree, nil, err
	}
	var large []largePath
	for _, c := range unstored {
		large = append(large, largePath{c.Path, c.Before.Size})
	}
	leftOut, err := w.Host.Dir.sizesLeftOut()
	if err != nil {
		return tree, nil, err
	}
	finder := store.Finder(tree)
	for _, one := range leftOut {
		if dir := path.Dir(one.path); dir == "." || finder.Find(dir).Kind == snapshot.Dir {
			large = append(large, one)
		}
	}
	slices.SortStableFunc(large, func(a, b largePath) int { return cmp.Compare(a.size, b.size) })
	stored, err := store.Edit(tree, unstored)
	if stored != tree {
		store.SetTimes(stored, w.timesOf(tree))
	}
	return stored, large, err
}

// sizesLeftOut returns the paths of LeftOut, with the sizes that they had at the first Read.
func (d *Dir) sizesLeftOut() ([]largePath, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.inventory == (snapshot.Hash{}) {
		return nil, nil
	}
	files, err := d.store.Inventory(d.inventory)
	sizes := map[string]int64{}
	for _, file := range files {
		for at := file.Path; at != "."; at = path.Dir(at) {
			sizes[at] += min(file.Size, maxTrialCopy+1)
		}
	}
	var paths []largePath
	for _, path := range d.LeftOut() {
		paths = append(paths, largePath{path, sizes[path]})
	}
	return paths, err
}

// copyScript copies the paths on its stdin, but for those that a command has removed.
const copyScript = `code=0
while IFS= read -r -d '' path; do
	[[ ! -e $path && ! -L $path ]] || cp -a "./$path" "` + protocol.CopyDir + `/$path" || code=1
done
exit $code`

// copyInto has a container copy paths of the workspace as its commands see them, so that masks hold, and so that a link
// which a command puts in a path's place leads nowhere else.
func (w *Workspace) copyInto(ctx context.Context, trial *Copy, paths []string, warn func(string)) error {
	if len(paths) == 0 {
		return nil
	}
	into, stderr := trial.volume.Mount, truncate.New(1000)
	into.Target = protocol.CopyDir
	result, err := w.Host.Masks.Runner(w.volumes.Runner).Run(ctx, container.Spec{
		Script: copyScript, Mounts: append(w.LoopMounts(), into), Dir: w.Host.Location.Root,
		Stdin: strings.NewReader(strings.Join(paths, "\x00") + "\x00"), Stderr: stderr, NoDiskLimit: true,
	})
	if err == nil && result.ExitCode != 0 {
		warn("the check lacks some of the files that are over --snapshot-size: " + strings.TrimSpace(stderr.String()))
	}
	return err
}
