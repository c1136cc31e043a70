package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/docker"
	"github.com/nestbox/nestbox/internal/container/kube"
)

// Workers starts one run's workers, and opens Pools on them.
type Workers struct{ *kube.Workers }

// OpenWorkers reaches the cluster of options.Engine, and starts nothing yet. options.Project and options.Shared must
// name all of the host's files that containers will get. The caller must call Close.
func OpenWorkers(ctx context.Context, options container.Options) (*Workers, error) {
	options.ID = cmp.Or(options.ID, randomID())
	workers, err := kube.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	return &Workers{workers}, nil
}

// Open returns a Pool on a worker. Closing it leaves the worker running.
func (ws *Workers) Open(ctx context.Context, w container.Worker, options container.Options) (*container.Pool, error) {
	return ws.open(ctx, w, options, func(context.Context) error { return nil })
}

func (ws *Workers) open(
	ctx context.Context, w container.Worker, options container.Options, closed func(context.Context) error,
) (*container.Pool, error) {
	engine, err := ws.connect(ctx, w, cmp.Or(options.ID, randomID()))
	if err != nil {
		return nil, errors.Join(err, closed(ctx))
	}
	return container.NewPool(ctx, workerEngine{engine, w, closed}, options)
}

func (ws *Workers) connect(ctx context.Context, w container.Worker, run string) (*docker.Engine, error) {
	engine, err := docker.ConnectWorker(ctx, run, w)
	if err == nil {
		engine.KeepImages(ws.Scope())
	}
	return engine, err
}

// startOne starts the only worker of what needs no more. It ends when its Workers are closed.
func startOne(ctx context.Context, options container.Options) (*Workers, container.Worker, error) {
	workers, err := OpenWorkers(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	w, err := workers.Start(ctx, func(why string) {
		text := "waiting for a worker: " + why
		if options.Warn != nil {
			options.Warn(text)
		} else if options.Progress != nil {
			_, _ = fmt.Fprintln(options.Progress, text)
		}
	})
	if err != nil {
		return nil, nil, errors.Join(err, workers.Close(ctx))
	}
	return workers, w, nil
}

// openOnOneWorker returns a Pool whose worker ends with it.
func openOnOneWorker(ctx context.Context, options container.Options) (*container.Pool, error) {
	workers, w, err := startOne(ctx, options)
	if err != nil {
		return nil, err
	}
	return workers.open(ctx, w, options, workers.Close)
}

// workerEngine is a worker's engine, which takes the whole node for its own.
type workerEngine struct {
	container.Engine
	worker container.Worker
	closed func(context.Context) error
}

func (e workerEngine) Prepare(ctx context.Context, setup container.Setup) (container.Facts, error) {
	facts, err := e.Engine.Prepare(ctx, setup)
	cpus, memory := e.worker.Size()
	facts.CPUs = min(cmp.Or(cpus, facts.CPUs), facts.CPUs)
	facts.Memory = min(cmp.Or(memory, facts.Memory), facts.Memory)
	return facts, err
}

func (e workerEngine) Close(ctx context.Context) error {
	// All that is in the worker ends with it, so no time goes into removing it.
	over, cancel := context.WithCancel(ctx)
	cancel()
	_ = e.Engine.Close(over)
	return e.closed(ctx)
}

// Finding is the outcome of one of CheckCluster's checks.
type Finding = kube.Finding

// CheckCluster checks the rights, admission and quota at options.Engine. If the namespace needs setting up, manifest
// is the YAML that does so.
func CheckCluster(ctx context.Context, options container.Options) (findings []Finding, manifest string) {
	return kube.Check(ctx, options)
}

// CleanCluster removes the pods that dead runs have left at options.Engine, and counts them.
func CleanCluster(ctx context.Context, options container.Options) (int, error) {
	return kube.Clean(ctx, options)
}

// UnsweptClusters returns the addresses at which this machine's dead runs may have left pods.
func UnsweptClusters() []string { return kube.Unswept() }

// ClusterManifest returns the Namespace and the Role that workers need at options.Engine, as YAML.
func ClusterManifest(ctx context.Context, options container.Options) (string, error) {
	return kube.Manifest(ctx, options)
}
