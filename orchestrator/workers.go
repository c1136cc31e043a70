package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/environment"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/run/skills"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// cluster is where a run's workers come from: the backend's, or a fake in tests.
type cluster interface {
	container.Workers
	open(ctx context.Context, w container.Worker, options container.Options) (fleet.Pool, error)
	Close(ctx context.Context) error
}

type backendCluster struct{ *backend.Workers }

func (c backendCluster) open(ctx context.Context, w container.Worker, options container.Options) (fleet.Pool, error) {
	containers, err := c.Open(ctx, w, options)
	if err != nil {
		return nil, err
	}
	return containers, nil
}

// maxFirstWorkers bounds the workers on which the environment is tried, since making it may be what ends them.
const maxFirstWorkers = 4

// workers is the sandbox of a run on a cluster. As a pool it is the first worker, on which the environment is made.
type workers struct {
	fleet.Pool
	first   *fleet.Worker
	fleet   *fleet.Fleet
	cluster cluster
	ceiling int
	// image is the key of the set-up's image, once there is one.
	image atomic.Pointer[string]
}

// onCluster returns an openPool that opens workers for a cluster, and leaves any other engine to open.
func (r *Run) onCluster(options Options, open openPool) openPool {
	return func(ctx context.Context, setup container.Options) (pool, error) {
		if setup.Engine.IsCluster() {
			return r.openWorkers(ctx, options, setup)
		}
		return open(ctx, setup)
	}
}

func (r *Run) openWorkers(ctx context.Context, options Options, setup container.Options) (pool, error) {
	w := &workers{cluster: options.cluster, ceiling: max(setup.Engine.Workers, 1)}
	if w.cluster == nil {
		opened, err := backend.OpenWorkers(ctx, setup)
		if err != nil {
			return nil, err
		}
		w.cluster = backendCluster{opened}
	}
	var opened atomic.Bool
	w.fleet = fleet.New(fleet.Options{
		Workers: w.cluster, Ceiling: w.ceiling, Parallel: max(options.Budget.Parallel, 0), Log: r.log,
		Room: options.Budget.parallel, Idle: options.workerIdle,
		Open: func(ctx context.Context, worker container.Worker) (fleet.Pool, error) {
			setup := setup
			if opened.Swap(true) {
				// By now the terminal is the run's.
				setup.Progress = nil
			}
			return w.cluster.open(ctx, worker, setup)
		},
	})
	first, err := w.fleet.Home(ctx)
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	w.first, w.Pool, r.workers = first, first.Pool, w
	return w, nil
}

// onFirstWorker makes the environment. If the first worker is lost meanwhile, the next takes its place. In a run
// without workers, work gets nil.
func (r *Run) onFirstWorker(ctx context.Context, work func(first *fleet.Worker) error) error {
	w := r.workers
	if w == nil {
		return work(nil)
	}
	for tried := 1; ; tried++ {
		err := work(w.first)
		if err == nil || tried == maxFirstWorkers || w.first.Check(ctx) == nil || cmp.Or(ctx.Err(), r.Err()) != nil {
			return err
		}
		r.warn("the making of the environment starts again, on another worker")
		err = r.root.Again(ctx, func() error {
			home, err := w.fleet.Home(ctx)
			if err != nil {
				return r.life.SandboxFailed(ctx, err)
			}
			w.first, w.Pool = home, home.Pool
			return nil
		})
		if err != nil {
			return err
		}
	}
}

func (w *workers) Close() error {
	err := w.fleet.Close()
	ctx, cancel := clock.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// It tries again what the fleet could not end.
	return cmp.Or(w.cluster.Close(ctx), err)
}

// newSite returns the site of the first worker, and has each later one equipped in the same way.
func (w *workers) newSite(p *plan, host *workspace.Host, volumes func(container.Runner) *volume.Maker) *workspace.Site {
	w.first.Site = workspace.NewSite(host, volumes(w.first), w.first.Lost())
	userSkills := p.skills
	w.fleet.Equip(func(ctx context.Context, worker *fleet.Worker) error {
		worker.Site = workspace.NewSite(host, volumes(worker), worker.Lost())
		if err := w.useImage(ctx, worker); err != nil {
			return err
		}
		// The first worker has given the warnings.
		_, err := skills.OfUser(ctx, worker, host, userSkills, func(string) {})
		return err
	})
	return w.first.Site
}

func (w *workers) useImage(ctx context.Context, worker *fleet.Worker) error {
	key := w.image.Load()
	images, hasImages := worker.Pool.(environment.Images)
	if key == nil || !hasImages {
		return nil
	}
	found, err := images.UseImage(ctx, *key, time.Time{})
	if err == nil && !found {
		err = errors.New("the set-up's image is no longer kept on this machine; `nestbox resume` makes it again")
	}
	return err
}

// spread has the run's agents work on the workers. w may be nil.
func (w *workers) spread(s *run.Supervisor, root *run.Agent) {
	if w == nil {
		return
	}
	s.Executor.Fleet = w.fleet
	root.Services.SpreadOver(w.ceiling)
	// Those that have no seat of their own all work on the home.
	root.UseSlots(semaphore.NewWeighted(int64(w.first.Room())))
}

// parallel returns how many agents may work at once. w may be nil.
func (w *workers) parallel(budget Budget, engine container.Info) int {
	if w == nil {
		return budget.parallel(engine)
	}
	return w.fleet.Parallel()
}

// imagesOf returns what makes the images of set-ups, or nil for a fake.
func imagesOf(containers pool) environment.Images {
	w, onWorkers := containers.(*workers)
	if !onWorkers {
		images, _ := containers.(environment.Images)
		return images
	}
	if images, ok := w.Pool.(environment.Images); ok {
		return notedImages{images, &w.image}
	}
	return nil
}

// notedImages remembers the image in use, for later workers.
type notedImages struct {
	environment.Images
	inUse *atomic.Pointer[string]
}

func (n notedImages) UseImage(ctx context.Context, key string, since time.Time) (bool, error) {
	found, err := n.Images.UseImage(ctx, key, since)
	if found {
		n.inUse.Store(&key)
	}
	return found, err
}

// onceEach returns a warn that passes each text on once, however many workers have it to say.
func onceEach(warn func(string)) func(string) {
	var said sync.Map
	return func(text string) {
		if _, again := said.LoadOrStore(text, true); !again {
			warn(text)
		}
	}
}
