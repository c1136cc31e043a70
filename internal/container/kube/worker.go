package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/link"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
	"github.com/nestbox/nestbox/internal/container/kube/relay"
)

const (
	// maxSilence is the time after which a worker ends itself, as podspec's script has it.
	maxSilence = 90 * time.Second
	// maxStall bounds a handshake in which nothing moves.
	maxStall = 30 * time.Second
	// firstExec is how long a pod that runs may refuse an exec.
	firstExec = 8 * time.Second
	// newNode is how long the API server may fail to reach a pod that runs. A node that an autoscaler has just added
	// runs pods before it has its serving certificate or its tunnel.
	newNode = time.Minute
	// engineTimeout bounds the wait for a ping, with the relay's upload and the engine's start.
	engineTimeout = 15 * time.Minute
)

// worker implements container.Worker.
type worker struct {
	workers *Workers
	// pod is as it was when it started.
	pod  *apiserver.Pod
	link *link.Link
	mux  *link.Mux
	lost context.Context
	lose context.CancelCauseFunc

	mu sync.Mutex
	// heard is when the worker last showed life, and trouble is why the last exec has ended.
	heard   time.Time
	trouble error
}

func newWorker(ws *Workers, pod *apiserver.Pod) *worker {
	w := &worker{workers: ws, pod: pod, heard: time.Now()}
	w.lost, w.lose = context.WithCancelCause(context.Background())
	w.link = link.New(w.hear)
	w.mux = link.NewMux(w.link, true)
	context.AfterFunc(w.lost, func() { _ = w.mux.Close() })
	go w.stayLinked()
	go func() { w.lose(w.awaitEnd()) }()
	return w
}

func (w *worker) Name() string { return w.pod.Metadata.Name }

func (w *worker) Size() (cpus int, memory int64) { return sizeOf(w.pod.Spec) }

func (w *worker) Files() container.WorkerFiles {
	return container.WorkerFiles{Guest: podspec.Dir + "/" + relay.Program, Hosts: podspec.Dir + "/" + relay.Hosts}
}

func (w *worker) Lost() context.Context { return w.lost }

func (w *worker) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := w.mux.Dial(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(w.lost), err)
	}
	return conn, nil
}

func (w *worker) Check(ctx context.Context) error {
	defer clock.AfterFunc(engineTimeout, func() { w.lose(errors.New("its Docker engine does not answer")) })()
	for {
		conn, err := w.Dial(ctx)
		if err == nil {
			stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
			err = relay.Ping(conn)
			stop()
		}
		if err == nil || w.lost.Err() != nil {
			return context.Cause(w.lost)
		}
		// If the engine has stopped, the pod follows it and its status says more.
		if err := clock.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

// awaitEngine is the first Check, and tells of an exec that keeps failing.
func (w *worker) awaitEngine(ctx context.Context, tell func(string)) error {
	checked := make(chan error)
	go func() { checked <- w.Check(ctx) }()
	for slow := time.Tick(slowStart); ; {
		select {
		case err := <-checked:
			return err
		case <-slow:
			if _, trouble := w.silence(); trouble != nil {
				tell(fmt.Sprintf("the pod runs on %s, but takes no exec yet (%s)",
					w.pod.Spec.NodeName, sentence(trouble.Error())))
			}
		}
	}
}

func (w *worker) Close(ctx context.Context) error {
	// A node that is lost would never confirm the end, and the pod would count against the quota.
	force := w.lost.Err() != nil
	w.lose(errors.New("it was closed"))
	return w.workers.delete(ctx, w.Name(), force)
}

func (w *worker) hear() {
	w.workers.contact.heard.Store(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard = time.Now()
}

func (w *worker) setTrouble(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trouble = err
}

func (w *worker) silence() (_ time.Duration, trouble error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.heard), w.trouble
}

// awaitEnd returns why the worker is lost.
func (w *worker) awaitEnd() error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		seen := w.workers.pods.latest(w.Name())
		silence, trouble := w.silence()
		switch err := fate(seen); {
		case err != nil:
			return err
		// A node may be slow to report, while its pods work well.
		case nodeIsSilent(seen.pod) && silence > 2*link.Heartbeat:
			return lostNode(seen.pod)
		case silence > maxSilence:
			return fmt.Errorf("it could not be reached for %d seconds (%w)", int(maxSilence.Seconds()),
				cmp.Or(trouble, errors.New("no answer")))
		}
		select {
		case <-w.lost.Done():
			return nil
		case <-seen.outdated:
		case <-tick.C:
		}
	}
}

// stayLinked starts one exec after another until the worker is lost. The link goes on where it was, so the engine and
// its containers notice nothing of a break.
func (w *worker) stayLinked() {
	var linked bool
	var since time.Time
	var pause, kind time.Duration
	for ; clock.Sleep(w.lost, pause) == nil; pause = min(2*pause+100*time.Millisecond, time.Second) {
		process, err := w.exec()
		if err == nil {
			linked, pause = true, 0
			w.setTrouble(nil)
			err = w.link.Carry(process)
		}
		w.setTrouble(err)

		patience, why := explainExec(err, w.pod.Spec.NodeName)
		if patience != kind {
			kind, since = patience, time.Now()
		}
		if patience == 0 || !linked && time.Since(since) >= patience {
			w.lose(why)
		}
	}
}

// explainExec says why an exec has failed, and for how long that may pass by itself in a pod that has yet to take one.
// Silence ends every wait.
func explainExec(err error, node string) (patience time.Duration, _ error) {
	_, final := errors.AsType[hopeless](err)
	_, failed := errors.AsType[processError](err)
	switch code := apiserver.Code(err); {
	case final || errors.Is(err, errOtherArch) || errors.Is(err, relay.ErrGone) || errors.Is(err, link.ErrOutOfStep):
		return 0, err
	case failed:
		return firstExec, hopeless{fmt.Errorf("%w; the worker's image needs sh, head, tar and gzip, "+
			"and any --guest must be a static build of this nestbox", err)}
	case code == 0 || code == http.StatusTooManyRequests:
		return forever, err
	// A kubelet answers 404 for a pod that has just ended.
	case code >= http.StatusInternalServerError || code == http.StatusNotFound:
		return newNode, fmt.Errorf("the API server cannot exec in it on %s: %w", node, err)
	}
	return firstExec, hopeless{fmt.Errorf("the cluster refuses an exec in its pod: %w; "+
		"nestbox needs pods/exec over WebSocket", err)}
}

// processError is what an exec's process said as it ended.
type processError string

func (e processError) Error() string { return "nestbox's relay does not start in it: " + string(e) }

// exec returns a process that is ready to carry the link.
func (w *worker) exec() (*apiserver.Process, error) {
	ctx, cancel := context.WithCancel(w.lost)
	defer cancel()
	stall := time.AfterFunc(maxStall, cancel)
	defer stall.Stop()
	process, err := w.workers.api.Exec(ctx, w.Name(), relay.Command()...)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()
	err = relay.Handshake(process, w.workers.relays.bundle, func() {
		stall.Reset(maxStall)
		w.hear()
	})
	if err == nil {
		return process, nil
	}
	_ = process.Close()
	switch complaint, own := process.Complaint(); {
	case complaint != "" && own:
		return nil, processError(sentence(complaint))
	case complaint != "":
		// The status would have been this, had the node known sooner.
		return nil, &apiserver.Refusal{Code: http.StatusInternalServerError, Message: sentence(complaint)}
	}
	return nil, err
}
