package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
	"github.com/nestbox/nestbox/internal/container/image/archive"
)

// A remote engine gets an image that it lacks from this machine: from the local engine or, if it is a worker, from the
// archive of what another worker has pulled or built.

// supply is what an Engine and its variants know of that.
type supply struct {
	// scope is empty unless images are kept.
	scope string

	mu    sync.Mutex
	store *archive.Store
	arch  string
	// sent holds the hashes of the layers that the engine is known to have.
	sent sync.Map
	// guest names an image that the run has built with the guest.
	guest atomic.Pointer[string]
}

// KeepImages has this machine keep each image that the engine pulls or builds, for all engines with the same scope.
// Those must be trusted alike, as the workers of one namespace are. Call it before any other method.
func (e *Engine) KeepImages(scope string) { e.supply.scope = scope }

func (e *Engine) keepsImages() bool { return e.supply.scope != "" }

// isBehindLink reports whether the bytes that go to the engine are worth saving.
func (e *Engine) isBehindLink() bool { return e.api.Socket == "" }

// archives returns the store, and the engine's architecture as images name it.
func (e *Engine) archives(ctx context.Context) (_ *archive.Store, arch string, err error) {
	s := &e.supply
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store == nil {
		version, err := e.api.ServerVersion(ctx)
		if err != nil {
			return nil, "", err
		}
		s.arch = version.Arch
		if s.store, err = archive.Open(ctx); err != nil {
			return nil, "", err
		}
	}
	return s.store, s.arch, nil
}

func (s *supply) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store != nil {
		_ = s.store.Close()
	}
}

func (s *supply) key(arch, name string) string { return fmt.Sprintf("%q %s %s", s.scope, arch, name) }

// IsKept reports whether this machine has kept an image for the engines of a scope, for whatever architecture.
func IsKept(ctx context.Context, scope, name string) (bool, error) {
	store, err := archive.Open(ctx)
	if err != nil {
		return false, err
	}
	return store.Get((&supply{scope: scope}).key("", name)) != nil, store.Close()
}

// shared returns a name for an image that the engine lacks, once it has it. Of the engines that share their images,
// only one calls create, and the others load its result.
func (e *Engine) shared(ctx context.Context, name string, create func() error) (string, error) {
	if !e.keepsImages() {
		return name, create()
	}
	store, arch, err := e.archives(ctx)
	if err != nil {
		return "", err
	}
	for mayRepair := true; ; mayRepair = false {
		kept, err := store.Once(ctx, e.supply.key(arch, name), func() error {
			err := create()
			if err == nil {
				e.keep(ctx, name)
			}
			return err
		})
		if kept == nil {
			return name, err
		}
		if loaded, err := e.load(ctx, kept, name); !mayRepair || !errors.Is(err, errDamaged) {
			return loaded, err
		}
	}
}

// keep is tryKeep for an engine that can go on after a failure.
func (e *Engine) keep(ctx context.Context, name string) {
	if err := e.tryKeep(ctx, name); err != nil && ctx.Err() == nil {
		e.warnOnce(err.Error())
	}
}

// tryKeep saves an image for other workers under all of its names, if this engine is one.
func (e *Engine) tryKeep(ctx context.Context, names ...string) (err error) {
	if !e.keepsImages() {
		return nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot keep the image %s on this machine, so other workers do not get it: %w",
				names[0], err)
		}
	}()
	store, arch, err := e.archives(ctx)
	if err != nil {
		return err
	}
	found, err := e.api.ImageInspect(ctx, names[0])
	if err != nil {
		return err
	}
	var keys []string
	for _, name := range names {
		keys = append(keys, e.supply.key(arch, name), e.supply.key("", name))
	}
	e.tell("Keeping %s (%s) for other workers and later runs.", names[0], units.HumanSize(float64(found.Size)))
	return e.api.Save(ctx, found.ID, func(stream io.Reader) error { return store.Put(stream, keys...) })
}

// restore loads an image that a worker has kept, not before since, unless the engine has one of that name.
func (e *Engine) restore(ctx context.Context, name string, since time.Time) error {
	if !e.keepsImages() {
		return nil
	}
	if _, err := e.api.ImageInspect(ctx, name); err == nil || unlessNotFound(err) != nil {
		return err
	}
	store, arch, err := e.archives(ctx)
	if err != nil {
		return err
	}
	if kept := store.Get(e.supply.key(arch, name)); kept != nil && !kept.Saved.Before(since) {
		if _, err := e.load(ctx, kept, name); !errors.Is(err, errDamaged) {
			return err
		}
	}
	return nil
}

var errDamaged = errors.New("its archive on this machine was damaged, and has been removed; run this again")

// load sends an archive, and returns the image's id. It also gives it the name, if that is one that can be given.
func (e *Engine) load(ctx context.Context, kept *archive.Archive, name string) (string, error) {
	send := func(a *archive.Archive) (string, error) {
		e.tell("Sending %s (%s) to %s.", name, units.HumanSize(float64(a.Size())), e.api.Host)
		return e.api.Load(ctx, func(w io.Writer) error { return a.Write(w, nil) })
	}
	rest := kept.Without(func(hash string) bool {
		_, sent := e.supply.sent.Load(hash)
		return sent
	})
	id, err := send(rest)
	if err != nil && len(rest.Entries) < len(kept.Entries) && ctx.Err() == nil {
		// Docker does without a layer that it has, but only on top of the same ones.
		id, err = send(kept)
	}
	if err != nil && ctx.Err() == nil && kept.Repair() {
		err = errDamaged
	}
	if parsed, invalid := reference.ParseAnyReference(name); err == nil && invalid == nil {
		if _, byDigest := parsed.(reference.Digested); !byDigest {
			err = e.api.ImageTag(ctx, id, name)
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot send the image %s to the engine: %w", name, err)
	}
	for _, hash := range kept.Layers() {
		e.supply.sent.Store(hash, true)
	}
	return id, nil
}

// tell shows a line of progress. A display that cannot be written to is no reason to give up an image.
func (e *Engine) tell(format string, args ...any) {
	_, _ = fmt.Fprintf(cmp.Or(e.setup.Progress, io.Discard), format+"\n", args...)
}

// fetch gets the engine an image that it lacks, and returns a name by which it knows it. pull is the way that needs
// no local engine.
func (e *Engine) fetch(ctx context.Context, ref string, pull func() (string, error)) (string, error) {
	if !e.isBehindLink() {
		return pull()
	}
	local, err := dockerhost.ConnectLocal(ctx)
	if err != nil {
		return pull()
	}
	defer local.Close()
	found, err := local.ImageInspect(ctx, ref)
	if err != nil {
		return pull()
	}
	store, arch, err := e.archives(ctx)
	if err != nil {
		return "", err
	}
	// An engine that outlasts the run does better to pull what a registry has. Workers would get it from here anyway.
	if fits := found.Architecture == arch; !fits || len(found.RepoDigests) > 0 && !e.keepsImages() {
		name, err := pull()
		if err == nil || ctx.Err() != nil {
			return name, err
		} else if !fits {
			return "", fmt.Errorf("%w\nThis machine's %s is for %s, and the engine needs %s; "+
				"build it with --platform linux/%[4]s", err, ref, found.Architecture, arch)
		}
	}
	key := "local " + found.ID
	_, err = store.Once(ctx, key, func() error {
		return local.Save(ctx, found.ID, func(stream io.Reader) error { return store.Put(stream, key) })
	})
	kept := store.Get(key)
	if kept == nil {
		return "", fmt.Errorf("cannot read the image %s from %s: %w", ref, local.Host, cmp.Or(err, errDamaged))
	}
	return e.load(ctx, kept, ref)
}
