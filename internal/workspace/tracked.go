package workspace

import (
	"context"
	"slices"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// writes tells whether commands may have written a volume since it was last fetched.
type writes struct {
	mu sync.Mutex
	// begun and ended count the commands, and fetched is how many had ended before the last fetch began.
	begun, ended, fetched int
}

// writableAt returns where the mounts let a command write a volume, or "".
func writableAt(volume container.Mount, mounts []container.Mount) string {
	i := slices.IndexFunc(mounts, func(m container.Mount) bool { return m.Source == volume.Source && !m.ReadOnly })
	if i < 0 {
		return ""
	}
	return mounts[i].Target
}

// begin counts a command that can write the volume, unless it turns out to have left it untouched.
func (w *writes) begin() (end func(untouched bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.begun++
	return func(untouched bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if untouched {
			w.begun--
		} else {
			w.ended++
		}
	}
}

// fetch reads a volume of the site. On a worker it does without, and says so, if there is nothing new.
func (w *writes) fetch(from *Site, read func() error) (fetched bool, err error) {
	if from.OnWorker() && !w.unfetched() {
		return false, nil
	}
	w.mu.Lock()
	ended := w.ended
	w.mu.Unlock()
	if err := from.retry(read); err != nil {
		return false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fetched = max(w.fetched, ended)
	return true, nil
}

func (w *writes) unfetched() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.begun > w.fetched
}

// trackedVolume is a copy of which the host knows what it held when it was last read or written. If its worker is lost
// and no command has written it since, reads and merges go on in the snapshot store alone.
type trackedVolume struct {
	*volume.Copy
	site   *Site
	writes writes
	// transferring is held by each read and write on a worker. An overtaken read would put an older tree in the place
	// of a newer one, and no later read would mend that.
	transferring sync.Mutex

	mu sync.Mutex
	// tree and times are only kept up to date on a worker.
	tree  snapshot.Hash
	times snapshot.Times
}

func (v *trackedVolume) known() (snapshot.Hash, snapshot.Times) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.tree, v.times
}

func (v *trackedVolume) know(tree snapshot.Hash, times snapshot.Times) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tree, v.times = tree, times
}

func (v *trackedVolume) takeTurn() (done func()) {
	if !v.site.OnWorker() {
		return func() {}
	}
	v.transferring.Lock()
	return v.transferring.Unlock
}

func (v *trackedVolume) Read(ctx context.Context) (tree snapshot.Hash, err error) {
	defer v.takeTurn()()
	fetched, err := v.writes.fetch(v.site, func() (err error) {
		tree, err = v.Copy.Read(ctx)
		return err
	})
	if fetched {
		v.know(tree, v.Copy.Times())
	} else if err == nil {
		tree, _ = v.known()
	}
	return tree, err
}

func (v *trackedVolume) Times() snapshot.Times {
	if v.site.OnWorker() {
		_, times := v.known()
		return times
	}
	return v.Copy.Times()
}

func (v *trackedVolume) Write(ctx context.Context, changes []snapshot.Change, dates volume.Dates) error {
	defer v.takeTurn()()
	if err := v.send(func() error { return v.Copy.Write(ctx, changes, dates) }); err != nil || !v.site.OnWorker() {
		return err
	}
	_, times := v.known()
	times, err := v.site.volumes.Store.EditTimes(times, dates)
	if err != nil {
		return err
	}
	return v.edit(changes, times)
}

func (v *trackedVolume) Mirror(ctx context.Context, changes []snapshot.Change, times snapshot.Times) error {
	defer v.takeTurn()()
	if err := v.send(func() error { return v.Copy.Mirror(ctx, changes, times) }); err != nil || !v.site.OnWorker() {
		return err
	}
	return v.edit(changes, times)
}

func (v *trackedVolume) send(write func() error) error {
	if err := v.site.retry(write); err != nil && (!v.site.Lost() || v.writes.unfetched()) {
		return err
	}
	return nil
}

func (v *trackedVolume) edit(changes []snapshot.Change, times snapshot.Times) error {
	tree, _ := v.known()
	tree, err := v.site.volumes.Store.Edit(tree, changes)
	if err == nil {
		v.know(tree, times)
	}
	return err
}

// Runner returns what runs containers where the workspace is, with the run's masks.
func (w *Workspace) Runner() container.Runner {
	return trackingRunner{w.Host.Masks.Runner(w.volumes.Runner), w}
}

type trackingRunner struct {
	container.Runner
	workspace *Workspace
}

func (r trackingRunner) Run(ctx context.Context, spec container.Spec) (result container.Result, err error) {
	w := r.workspace
	if files, isCopy := w.files.(volumeFiles); isCopy && writableAt(files.volume.Mount, spec.Mounts) != "" {
		defer files.volume.writes.begin()(false)
	}
	if w.git != nil && w.git.onEngine != nil && w.OnWorker() {
		// Most commands leave it alone, which saves the container that would fetch it.
		spec.Monitor = writableAt(w.git.onEngine.Mount, spec.Mounts)
	}
	if spec.Monitor != "" {
		end := w.git.writes.begin()
		defer func() { end(result.Untouched) }()
	}
	return r.Runner.Run(ctx, spec)
}
