package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/dirs"
	"github.com/nestbox/nestbox/internal/run/fanout"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// prepare works out the tasks and their directories. For a new map it refuses all that any directory would refuse at
// its start. A resume goes on with those directories that it can still use.
func (d *dirsRun) prepare(ctx context.Context, tasks Fanout, optionsOf func(string) (Options, error)) (err error) {
	if d.options, err = d.options.readCredentials(ctx); err != nil {
		return err
	}
	if err := d.planWhole(tasks); err != nil {
		return err
	}
	d.optionsOf = map[*dirs.Dir]Options{}
	for _, dir := range d.dirs {
		options, err := optionsOf(dir.Path)
		options.Workspace, options.StateDir, options.Resume, options.Ask = dir.Path, d.stateDir, "", nil
		if slices.Equal(options.Secrets.Credentials, d.options.Secrets.Credentials) {
			// Their commands run once for all directories.
			options.vault = d.options.vault
		}
		if resumed := d.from.resumed; resumed != nil {
			options.ceiling = &resumed.Start.Policy
		} else if err == nil {
			err = d.checkDir(ctx, dir, options)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", dir.Path, err)
		}
		options.began = d.options.began
		d.optionsOf[dir] = options
	}
	return nil
}

func (d *dirsRun) planWhole(tasks Fanout) (err error) {
	options := d.options
	switch {
	case options.Replay != "":
		return errors.New("a map over several directories is replayed one directory at a time; " +
			"give -C the directory, and --replay the \"run\" of one of its results")
	case options.Branch != "":
		return errors.New("each task has a branch of its own; give it in the Row")
	case len(options.Network.Publish) > 0:
		return errors.New("only one directory's run could have a port; leave out --publish")
	case options.Model == nil && !tasks.Exec && options.Resume == "":
		return errNoModel
	}
	if d.plan, err = planWithoutWorkspace(options); err != nil {
		return err
	}
	if d.stateDir, err = options.stateDir(); err != nil {
		return err
	}
	if d.from.resumed != nil {
		options.Workspace = d.from.resumed.Start.Workspace
	}
	// The run is listed where it was started, even in a directory that could be no workspace.
	d.location = &locate.Workspace{}
	if d.location.Root, d.location.Dir, err = locate.Locate(options.Workspace); err != nil {
		if d.location.Dir, err = locate.Resolve(options.Workspace); err != nil {
			return fmt.Errorf("cannot use %s: %w; give -C a directory that exists", options.Workspace, err)
		}
		d.location.Root = d.location.Dir
	}
	d.whole = &fanout.Map{}
	if d.from.resumed != nil {
		err = d.resumeTasks(tasks.Retry)
	} else {
		err = d.newTasks(tasks)
	}
	if d.rights.ReadOnly {
		d.whole.Plan.View = string(mounts.ReadOnly)
	}
	return cmp.Or(err, d.whole.Plan.Validate())
}

func (d *dirsRun) newTasks(tasks Fanout) error {
	plan := &d.whole.Plan
	plan.MapStart = tasks.plan()
	plan.Check = verify.Check(d.options.Check).Record()
	var names []string
	for i := range plan.Tasks {
		names = append(names, plan.Row(i).Dir)
	}
	paths, err := dirs.Resolve(d.location.Dir, names)
	if err != nil {
		return err
	}
	for i, path := range paths {
		plan.Rows[i].Dir = path
	}
	d.dirs = dirs.Group(&plan.MapStart)
	return nil
}

func (d *dirsRun) resumeTasks(retry bool) (err error) {
	resumed := d.from.resumed
	if resumed.Start.Kind != journal.KindDirs {
		return fmt.Errorf("run %s is no map over several directories; resume it with Start", resumed.Start.Run)
	}
	d.whole.Resume(resumed, verify.Check(d.options.Check), retry)
	if d.dirs, err = dirs.Load(d.options.Resume); err != nil {
		return err
	}
	return dirs.CatchUp(d.stateDir, d.dirs)
}

func (d *dirsRun) checkDir(ctx context.Context, dir *dirs.Dir, options Options) error {
	p, err := makePlan(options.withDefaults())
	if err != nil {
		return err
	}
	return dir.Part(d.whole).CheckBranches(ctx, p.location)
}

// userMounts returns the user's mounts as each directory's layout resolves them.
func (d *dirsRun) userMounts() (list []container.Mount) {
	for _, m := range d.rights.Mounts {
		source, _ := locate.Resolve(m.Source)
		list = append(list, container.Mount{Source: source, Target: cmp.Or(m.Target, source), ReadOnly: !m.Writable})
	}
	return list
}
