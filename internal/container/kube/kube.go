// Package kube starts a run's workers as pods on Kubernetes. A worker is a Docker engine that listens on no port. It is
// reached through one exec, and ends itself when nestbox falls silent.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

// Workers implements container.Workers.
type Workers struct {
	api      *apiserver.Client
	template podspec.Template
	run      string
	relays   *relays
	owner    *owner
	pods     *watcher
	contact  *contact

	// made counts the pods, to name them.
	made atomic.Int64
	// proven is set once a worker has started, so that the image and the settings are known to be right.
	proven atomic.Bool
	// stop ends the work in the background.
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open checks that the user may run workers at options.Engine, and starts to remove what dead runs have left there. It
// starts no worker. Of the other options, ID, Guest, Project and Shared apply. The caller must call Close.
func Open(ctx context.Context, options container.Options) (*Workers, error) {
	api, template, err := configure(options)
	if err != nil {
		return nil, err
	}
	if err := checkRights(ctx, api); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	owner, err := newOwner(api.Place)
	if err != nil {
		return nil, err
	}
	ws := &Workers{api: api, template: template, run: options.ID, relays: newRelays(options.Guest), owner: owner}
	ws.pods = newWatcher(api, podspec.LabelOwner+"="+owner.id)
	ws.contact = newContact(func(ctx context.Context) error {
		_, err := api.Version(ctx)
		return err
	})
	ctx, ws.stop = context.WithCancel(context.WithoutCancel(ctx))
	ws.background.Go(func() { ws.pods.run(ctx) })
	ws.background.Go(func() { ws.contact.run(ctx) })
	// What cannot be removed now is tried again by the next run, and reported by `nestbox clean`.
	ws.background.Go(func() { _, _ = sweep(ctx, api) })
	return ws, nil
}

// configure reads what the user has chosen, without a call to the cluster.
func configure(options container.Options) (*apiserver.Client, podspec.Template, error) {
	template, err := podspec.New(options.Engine.PodPatches)
	if err != nil {
		return nil, template, container.SetupError{Err: err}
	}
	api, err := apiserver.New(options.Engine.Address, append(slices.Clip(options.Shared), options.Project))
	if err != nil {
		return nil, template, container.SetupError{Err: err}
	}
	return api, template, nil
}

// Scope is the same for all runs in one namespace of one cluster.
func (ws *Workers) Scope() string { return ws.api.Server + " " + ws.api.Namespace }

// Close deletes the pods of the workers that are still open, or could not be deleted before. No Start may be under way.
func (ws *Workers) Close(ctx context.Context) error {
	var all sync.WaitGroup
	left := ws.pods.tracked()
	problems := make([]error, len(left))
	for i, name := range left {
		all.Go(func() { problems[i] = ws.delete(ctx, name, false) })
	}
	all.Wait()
	ws.stop()
	ws.background.Wait()
	ws.api.Close()
	err := cmp.Or(problems...)
	ws.owner.release(err == nil)
	return err
}

// deleteTimeout is short, since a pod that is left ends by itself.
const deleteTimeout = 10 * time.Second

func (ws *Workers) delete(ctx context.Context, name string, force bool) error {
	ctx, release := ws.contact.within(context.WithoutCancel(ctx))
	defer release()
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	err := ws.api.Delete(ctx, name, force)
	for err != nil && clock.Sleep(ctx, time.Second) == nil {
		again := ws.api.Delete(ctx, name, force)
		if ctx.Err() == nil {
			err = again
		}
	}
	if err != nil {
		return fmt.Errorf("cannot delete the pod %s: %w; it ends by itself within two minutes, "+
			"and `nestbox clean --engine %s` then removes it", name, err, ws.api.Address())
	}
	ws.pods.forget(name)
	return nil
}
