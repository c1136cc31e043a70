package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

const (
	// maxPending is how long a run keeps a pod that has not started. It then makes another, so that a much older one
	// is known to have no run.
	maxPending = 20 * time.Minute
	// maxLosses bounds the pods that one Start may lose.
	maxLosses = 4
	// slowStart is how long a pod may take on its node before the user is told.
	slowStart = 10 * time.Second
	// quickLook is how often the warnings of a run's first pod are read. The Role cannot watch them.
	quickLook = 500 * time.Millisecond
)

var errPendingTooLong = fmt.Errorf("it did not start within %s", maxPending)

// Start implements container.Workers.
func (ws *Workers) Start(ctx context.Context, waiting func(why string)) (container.Worker, error) {
	ctx, release := ws.contact.within(ctx)
	defer release()
	var last string
	tell := func(why string) {
		if why != last && waiting != nil {
			waiting(why)
		}
		last = why
	}
	for losses := 0; ; {
		name := fmt.Sprintf("nestbox-%s-%d", ws.owner.id, ws.made.Add(1))
		w, err := ws.startPod(ctx, name, tell)
		if err == nil {
			ws.proven.Store(true)
			return w, nil
		}
		_, final := errors.AsType[hopeless](err)
		if !errors.Is(err, errPendingTooLong) {
			losses++
		}
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, errCutOff) && ws.proven.Load():
			return nil, fmt.Errorf("%w; when `kubectl get pods` works again, `nestbox resume` goes on", cause)
		case errors.Is(cause, errCutOff):
			return nil, fmt.Errorf("%w; check it with `kubectl get pods`", cause)
		case cause != nil:
			return nil, cause
		case final || losses == maxLosses:
			return nil, fmt.Errorf("cannot start a worker: %w", err)
		}
		tell(fmt.Sprintf("the pod %s is being replaced, since %v", name, err))
	}
}

func (ws *Workers) startPod(ctx context.Context, name string, tell func(string)) (_ *worker, err error) {
	ws.pods.track(name)
	mayExist, err := ws.create(ctx, name, tell)
	defer func() {
		if !mayExist {
			ws.pods.forget(name)
		} else if err != nil {
			// Close tries again, and reports a pod that stays.
			_ = ws.delete(ctx, name, true)
		}
	}()
	if err != nil {
		return nil, hopeless{err}
	}
	pod, err := ws.awaitRunning(ctx, name, tell)
	if err != nil {
		return nil, err
	}
	w := newWorker(ws, pod)
	if err := w.awaitEngine(ctx, tell); err != nil {
		w.lose(err)
		return nil, err
	}
	return w, nil
}

// create waits for as long as that may help. A call that got no answer may have made the pod.
func (ws *Workers) create(ctx context.Context, name string, tell func(string)) (mayExist bool, err error) {
	var since time.Time
	for pause, kind := 500*time.Millisecond, time.Duration(-1); ; pause = min(2*pause, 5*time.Second) {
		id := podspec.Identity{Name: name, Run: ws.run, Owner: ws.owner.id, Arch: ws.relays.arch()}
		manifest, err := ws.template.Manifest(id)
		if err != nil {
			return false, err
		}
		pod, err := ws.api.Create(ctx, manifest, false)
		if err == nil {
			ws.pods.created(pod)
			return true, nil
		} else if mayExist && ws.pods.latest(name).pod != nil {
			return true, nil
		}
		code := apiserver.Code(err)
		mayExist = mayExist || code == 0 || code >= http.StatusInternalServerError
		patience, err := explainCreate(ws.api, err)
		if patience != kind {
			kind, since = patience, time.Now()
		}
		if time.Since(since) >= patience || ctx.Err() != nil {
			return mayExist, err
		} else if patience > settling {
			tell(err.Error())
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return mayExist, err
		}
	}
}

func (ws *Workers) awaitRunning(ctx context.Context, name string, tell func(string)) (*apiserver.Pod, error) {
	began, tooLong := time.Now(), time.After(maxPending)
	look := time.NewTicker(quickLook)
	defer look.Stop()
	if ws.proven.Load() {
		look.Reset(slowStart)
	}
	var warnings []apiserver.Warning
	for {
		seen := ws.pods.latest(name)
		pod := seen.pod
		if err := fate(seen); err != nil {
			return nil, err
		} else if err := checkAdmitted(ws.template.Spec, pod.Spec); err != nil {
			return nil, hopeless{err}
		} else if pod.Worker().State.Running != nil {
			return pod, nil
		}
		mayPass, blocked := obstacle(pod, warnings)
		switch why := unscheduled(pod); {
		case blocked != nil && !mayPass && !ws.proven.Load():
			return nil, hopeless{blocked}
		case blocked != nil:
			tell(blocked.Error())
		case why != "":
			tell(why)
		case time.Since(began) >= slowStart:
			tell(whySlow(pod, warnings, ws.api.Namespace))
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-tooLong:
			return nil, errPendingTooLong
		case <-seen.outdated:
		case <-look.C:
			if pod.Spec.NodeName == "" {
				continue
			}
			if latest, err := ws.api.Warnings(ctx, name); err == nil {
				warnings = latest
			} else {
				// The right to read them is optional.
				look.Reset(slowStart)
			}
		}
	}
}
