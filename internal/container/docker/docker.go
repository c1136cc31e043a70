// Package docker runs the sandbox's containers on a Docker engine.
package docker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/mount"
	"github.com/gofrs/flock"
	"github.com/hashicorp/go-multierror"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
	"github.com/nestbox/nestbox/internal/container/docker/shims"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/container/mountprobe"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Labels of what nestbox makes on an engine.
const (
	labelRun   = "nestbox.run"   // a run's containers and volumes: its id
	labelOwner = "nestbox.owner" // the process that made them
	labelCache = "nestbox.cache" // a cache volume: its workspace
	labelImage = "nestbox.image" // a built image: its base
)

// removeTimeout bounds a removal. dockerhost's watchdog bounds the calls that a healthy engine answers at once.
const removeTimeout = 60 * time.Second

// Engine implements container.Engine.
type Engine struct {
	api   *dockerhost.Engine
	run   string
	owner string
	*objects
	// variant is nil for the Engine that Connect has returned.
	variant *container.Variant
	// onWorker is zero for any other engine than a worker's.
	onWorker container.WorkerFiles

	// Set by Prepare.
	info  description
	host  hostFacts
	setup container.Setup
	guest image.Binary
	// inherited is what each image gets from this machine.
	inherited image.Inherited
	// image is what containers start from. base identifies what is below the guest and any set-up.
	image, base string
	// hasSetUp is set once image holds what a set-up has installed.
	hasSetUp bool
	// local is set when the engine shares this machine's kernel and its files.
	local bool
	// hosts is the containers' /etc/hosts on the engine's machine, or empty if the engine has to write it.
	hosts string
	// confirm fails unless the engine is as Prepare took it to be.
	confirm func() error
	// common are the mounts of every container.
	common []container.Mount
	// layered are further ones, which show this machine's directories with a set-up's changes.
	layered []mount.Mount
	// draftLabels are set for a draft. Its volumes have them, and its containers pass them on to their commits.
	draftLabels map[string]string
}

// objects is what an Engine and its variants know of the run's containers and volumes.
type objects struct {
	// layers maps the name of a volume that an overlay is made of to its path on the engine's machine.
	layers sync.Map
	// keptNames maps the Kept of a mount to the name of its volume.
	keptNames sync.Map
	// cacheLayers are those of CacheLayer mounts.
	cacheLayers cacheLayers
	// made holds the names of the Scratch volumes that a container has had.
	made sync.Map
	// started counts all containers, and ending those that are being removed.
	started, ending atomic.Int64
	// shims are those that containers share.
	shims shims.Set
	// heldBuilds are the locks of the set-up images that the run uses.
	heldBuilds []*flock.Flock
	// background holds the work that Prepare has begun.
	background sync.WaitGroup
	supply     supply
}

// Connect finds the engine for the run with the given id.
func Connect(ctx context.Context, run string) (*Engine, error) { return ConnectTo(ctx, run, "") }

// ConnectTo is Connect for the engine at an address, unless that is empty.
func ConnectTo(ctx context.Context, run, address string) (*Engine, error) {
	api, err := dockerhost.ConnectTo(ctx, address)
	if err != nil {
		return nil, err
	}
	return newEngine(api, run), nil
}

// ConnectWorker is Connect for a worker's engine. Closing the Engine leaves the worker running.
func ConnectWorker(ctx context.Context, run string, worker container.Worker) (*Engine, error) {
	api, err := dockerhost.ConnectWorker(ctx, worker.Name(), worker.Dial)
	if err != nil {
		return nil, err
	}
	e := newEngine(api, run)
	e.onWorker = worker.Files()
	return e, nil
}

func newEngine(api *dockerhost.Engine, run string) *Engine {
	return &Engine{api: api, run: run, owner: thisProcess().String(), objects: &objects{}}
}

// Prepare implements container.Engine. It also starts to remove what dead runs have left.
func (e *Engine) Prepare(ctx context.Context, setup container.Setup) (_ container.Facts, err error) {
	defer func() { err = e.api.Explain(ctx, err) }()
	e.api.WarnOfDelay(setup.Warn)
	if setup.Adopt {
		// The earlier run's containers may have outlived a lost connection, and still be writing.
		if err := e.removeUnclaimed(ctx); err != nil {
			return container.Facts{}, err
		}
	}
	e.background.Go(func() {
		ctx, cancel := clock.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
		defer cancel()
		// What cannot be removed now is tried again by the next run, and reported by `nestbox clean`.
		_, _ = e.sweep(ctx)
	})

	sameNamespace := make(chan bool, 1)
	go func() { sameNamespace <- e.api.Socket != "" && mountprobe.SameNamespace(e.api.Socket) }()
	host := hostFacts{
		layout:      sync.OnceValue(func() hostroot.Layout { return detectLayout(setup) }),
		fingerprint: sync.OnceValue(hostroot.Fingerprint),
		identity:    sync.OnceValue(func() string { return image.GitIdentity(ctx, setup.Project) }),
	}
	e.host = host
	go host.identity()
	if e.api.Socket != "" && (setup.Image == "" || setup.Image == image.Host) {
		go host.layout()
		go host.fingerprint()
	}
	info, err := e.describe(ctx, setup)
	if err != nil {
		return container.Facts{}, err
	}
	e.info, setup.User = info, info.inside(setup.User)
	setup.CPUs = info.cpuLimit(setup.CPUs)
	e.setup = setup
	support, known := e.knownBindSupport(info, <-sameNamespace)
	facts, err := e.chooseImage(ctx, info, setup, support, host)
	if known || err != nil {
		return facts, err
	}
	proven, err := e.probeBindSupport(ctx, info, support)
	if proven == support || err != nil {
		return facts, err
	}
	return e.chooseImage(ctx, info, setup, proven, host)
}

// hostFacts are found in the background, while the engine is queried.
type hostFacts struct {
	layout                func() hostroot.Layout
	fingerprint, identity func() string
}

// chooseImage chooses the image and the common mounts for an engine with the given bind support.
func (e *Engine) chooseImage(
	ctx context.Context, info description, setup container.Setup, support bindSupport, host hostFacts,
) (_ container.Facts, err error) {
	e.local, e.common, e.layered = support.system, nil, nil
	switch {
	case setup.Image == "" && e.local:
		setup.Image = image.Host
	case setup.Image == "":
		setup.Image = image.Toolbox
	case setup.Image == image.Host && !e.local:
		return container.Facts{}, fmt.Errorf("--image host needs an engine on this machine's own Linux kernel "+
			"and files, and the one at %s is not; use --image toolbox", e.api.Host)
	}
	e.setup = setup
	facts := container.Facts{
		Image: setup.Image, Engine: info.name() + " at " + e.api.Host,
		Remote: support.remote, CPUs: info.CPUs, Memory: info.Memory, Warnings: info.warnings(setup),
		FasterRuntime: info.fasterRuntime(),
	}
	e.guest, err = image.Find(setup.Guest, info.Architecture, setup.Image == image.Host)
	if err != nil && setup.Guest != "" {
		return facts, container.SetupError{Err: err}
	} else if err != nil {
		return facts, err
	}
	e.hosts = e.onWorker.Hosts
	if e.local {
		if e.hosts, err = appdir.SupportFile("hosts", protocol.Hosts); err != nil {
			return facts, err
		}
		if setup.Handover && facts.Remote == "" {
			facts.HandoverDir = filepath.Dir(e.hosts)
		}
	}
	if e.hosts != "" {
		e.common = append(e.common, container.Mount{Source: e.hosts, Target: "/etc/hosts", ReadOnly: true})
	}
	if file := e.guestToMount(); file != "" {
		e.common = append(e.common, container.Mount{Source: file, Target: protocol.GuestPath, ReadOnly: true})
	}
	if setup.Image == image.Host {
		layout := host.layout()
		for _, dir := range layout.Binds {
			e.common = append(e.common, container.Mount{Source: dir, Target: dir, ReadOnly: true})
		}
		for _, dir := range layout.Hide {
			e.common = append(e.common, container.Mount{Kind: container.Memory, Target: dir, ReadOnly: true})
		}
		facts.Env = layout.Env
	}
	facts.Env = slices.Concat(facts.Env, e.inherit())
	e.image, err = e.ensureImage(ctx, host)
	facts.User, facts.NotOwner = e.setup.User, e.setup.User.UID != setup.User.UID
	return facts, err
}

// joinErrors flattens the errors that are not nil into one, with a line for each. It returns nil if there are none.
func joinErrors(errs ...error) error {
	lines := func(errs []error) string { return errors.Join(errs...).Error() }
	return multierror.Append(&multierror.Error{ErrorFormat: lines}, errs...).ErrorOrNil()
}

// Close implements container.Engine.
func (e *Engine) Close(ctx context.Context) error {
	if e.variant != nil {
		return nil
	}
	e.shims.Close(ctx)
	err := e.api.Explain(ctx, e.removeUnclaimed(ctx))
	if err != nil {
		err = fmt.Errorf("what is left has the label %s=%s: %w", labelRun, e.run, err)
	}
	e.background.Wait()
	e.supply.close()
	for _, lock := range e.heldBuilds {
		_ = lock.Close()
	}
	return joinErrors(err, e.api.Close())
}

func (e *Engine) labels() map[string]string {
	return map[string]string{labelRun: e.run, labelOwner: e.owner}
}
