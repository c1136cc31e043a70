package e2e

import (
	"context"
	"sync"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
)

// The engine is shared with other tests and with people, so everything here selects by a label of one world's own.

var connect = sync.OnceValues(func() (*dockerhost.Engine, error) { return dockerhost.Connect(context.Background()) })

func (w *world) engine() *dockerhost.Engine {
	engine, err := connect()
	check(w.t, err)
	return engine
}

func labelled(label string) filters.Args { return filters.NewArgs(filters.Arg("label", label)) }

// containers returns the ids of a run's containers: those that are running, or all.
func (w *world) containers(run string, all bool) []string {
	options := container.ListOptions{All: all, Filters: labelled("nestbox.run=" + run)}
	list, err := w.engine().ContainerList(context.Background(), options)
	check(w.t, err)
	var ids []string
	for _, found := range list {
		ids = append(ids, found.ID)
	}
	return ids
}

func (w *world) volumes(label string) []string {
	list, err := w.engine().VolumeList(context.Background(), volume.ListOptions{Filters: labelled(label)})
	check(w.t, err)
	var names []string
	for _, found := range list.Volumes {
		names = append(names, found.Name)
	}
	return names
}

// leftovers returns all containers and volumes of a run.
func (w *world) leftovers(run string) []string {
	return append(w.containers(run, true), w.volumes("nestbox.run="+run)...)
}

// checkEngineIsClean also removes the workspaces' caches, which are meant to outlast a run.
func (w *world) checkEngineIsClean() {
	workspaces := map[string]bool{}
	for _, start := range w.runs() {
		workspaces[start.Workspace] = true
		if left := w.leftovers(start.Run); len(left) > 0 {
			w.t.Errorf("run %s has left %v on the engine", start.Run, left)
		}
	}
	for workspace := range workspaces {
		for _, name := range w.volumes("nestbox.cache=" + workspace) {
			err := w.engine().VolumeRemove(context.Background(), name, false)
			if err != nil && !cerrdefs.IsNotFound(err) {
				w.t.Errorf("removing the cache of %s: %v", workspace, err)
			}
		}
	}
}
