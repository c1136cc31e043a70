package kube

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
)

// watcher follows all pods of a run with one list and one watch.
type watcher struct {
	api      *apiserver.Client
	selector string

	mu   sync.Mutex
	pods map[string]*sighting
}

// sighting is the last that is known of a pod. It never changes.
type sighting struct {
	// pod is nil until the pod has been created.
	pod  *apiserver.Pod
	gone bool
	// outdated is closed when there is a later one.
	outdated chan struct{}
}

func newWatcher(api *apiserver.Client, selector string) *watcher {
	return &watcher{api: api, selector: selector, pods: map[string]*sighting{}}
}

// track must come before the pod is created, so that no change is missed.
func (w *watcher) track(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pods[name] = &sighting{outdated: make(chan struct{})}
}

func (w *watcher) forget(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.pods[name]; last != nil {
		close(last.outdated)
		delete(w.pods, name)
	}
}

func (w *watcher) tracked() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.pods))
}

// latest takes a pod that is not tracked to be gone.
func (w *watcher) latest(name string) *sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.pods[name]; last != nil {
		return last
	}
	return &sighting{pod: new(apiserver.Pod), gone: true}
}

// created records the answer to a create, unless the watch was quicker.
func (w *watcher) created(pod *apiserver.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.pods[pod.Metadata.Name]; last != nil && last.pod == nil {
		w.replace(pod, false)
	}
}

func (w *watcher) see(pod *apiserver.Pod, gone bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replace(pod, gone)
}

func (w *watcher) replace(pod *apiserver.Pod, gone bool) {
	if last := w.pods[pod.Metadata.Name]; last != nil && !last.gone {
		w.pods[pod.Metadata.Name] = &sighting{pod: pod, gone: gone, outdated: make(chan struct{})}
		close(last.outdated)
	}
}

// run goes on until ctx ends, whatever the API server does.
func (w *watcher) run(ctx context.Context) {
	for {
		if version, err := w.list(ctx); err == nil {
			_ = w.api.Watch(ctx, w.selector, version, w.see)
		}
		if clock.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

// list catches up with what has happened while there was no watch.
func (w *watcher) list(ctx context.Context) (version string, err error) {
	// Only a pod that existed before the call must be in its answer.
	w.mu.Lock()
	missing := maps.Clone(w.pods)
	w.mu.Unlock()
	list, err := w.api.List(ctx, w.selector)
	if err != nil {
		return "", err
	}
	for _, pod := range list.Pods {
		delete(missing, pod.Metadata.Name)
		w.see(pod, false)
	}
	for _, last := range missing {
		if last.pod != nil {
			w.see(last.pod, true)
		}
	}
	return list.Version, nil
}
