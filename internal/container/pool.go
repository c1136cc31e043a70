// Package container runs commands in single-use containers: a Spec in, a Result out. A Pool starts containers ahead
// of need on an Engine, talks to the guest in each over one pipe, and removes used ones in the background. Package
// backend opens a Pool on the user's engine.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
)

// closeTimeout bounds the clean-up, which must not depend on a context that has already ended.
const closeTimeout = 60 * time.Second

// Runner runs commands. It is a *Pool in the product, and a containertest.Runner in tests.
type Runner interface {
	// Run runs one command in a container of its own, and returns when all of its processes have ended.
	Run(ctx context.Context, spec Spec) (Result, error)
	// Prewarm starts a container for a command with the given mounts. Call cancel just before Run, or when it turns
	// out that no command comes.
	Prewarm(mounts []Mount) (cancel func())
	// Release removes the volumes of Scratch, Overlay and CacheLayer mounts that no command will use again.
	Release(volumes []Mount)
}

// Pool runs commands in containers with the same image, user and limits. It is safe for concurrent use.
type Pool struct {
	engine Engine
	info   Info
	// imageEnv holds the environment variables that the image needs besides its own.
	imageEnv []string
	// exported holds the variables that the image's set-up has left, and building is set for the pool of a Build.
	exported []string
	building bool
	// asBuilt is as in Variant.
	asBuilt bool
	warm    *warmSet
	disk    diskGuard
}

// NewPool prepares the engine and returns a Pool on it. The Pool owns the engine, and closes it even on an error.
func NewPool(ctx context.Context, engine Engine, options Options) (*Pool, error) {
	limits := options.Limits
	limits.Memory = cmp.Or(limits.Memory, 2<<30)
	limits.PIDs = cmp.Or(limits.PIDs, 1024)
	limits.Disk = cmp.Or(limits.Disk, 10<<30)
	setup := Setup{
		Image: options.Image, ToolboxBase: options.ToolboxBase, Guest: options.Guest, Runtime: options.Runtime,
		Project: options.Project, Shared: options.Shared, Progress: cmp.Or(options.Progress, io.Discard),
		Claim: options.Claim, Adopt: options.Adopt, NoOverlays: options.NoOverlays, Warn: options.Warn,
		User:  User{UID: options.UID, GID: options.GID, Name: userName(options.UID)},
		RunAs: options.User, ShareTools: options.ShareTools, Handover: options.Handover,
		Memory: max(limits.Memory, 0), CPUs: max(limits.CPUs, 0), PIDs: max(limits.PIDs, 0),
	}
	if limits.CPUs == 0 {
		setup.CPUs = AllCPUs
	}
	if info, err := os.Stat(options.Project); err == nil && info.IsDir() && len(setup.Shared) == 0 {
		project, _ := filepath.Abs(options.Project)
		setup.Shared = []string{project}
	}
	facts, err := engine.Prepare(ctx, setup)
	if err != nil {
		// Prepare leaves nothing behind, so a failure to close adds nothing to its error.
		_ = closeEngine(engine)
		return nil, err
	}
	if facts.Remote != "" {
		engine = remoteEngine(engine, facts.Remote)
	}
	user := cmp.Or(facts.User, setup.User)
	limits.CPUs = cmp.Or(limits.CPUs, float64(facts.CPUs))
	return &Pool{
		engine: engine, imageEnv: facts.Env, warm: newWarmSet(engine, facts.CPUs, facts.HandoverDir),
		info: Info{
			Engine: facts.Engine, EngineCPUs: facts.CPUs, EngineMemory: facts.Memory, Image: facts.Image,
			User: user.Name, UID: user.UID, NotOwner: facts.NotOwner,
			Remote: facts.Remote, Limits: limits, Warnings: facts.Warnings, FasterRuntime: facts.FasterRuntime,
		},
	}, nil
}

// Info returns what is known without starting a container.
func (p *Pool) Info() Info { return p.info }

// Probe starts a container with the given mounts, to see that it works and what it holds, and keeps it for the
// next command.
func (p *Pool) Probe(ctx context.Context, mounts []Mount) (Info, error) {
	c, err := p.warm.take(ctx, mounts)
	if err != nil {
		return p.info, err
	}
	info := p.info
	info.Shell, info.System = c.hello.Shell, c.hello.System
	p.warm.putBack(c, mounts)
	return info, nil
}

// Prewarm implements Runner. After cancel, an unused container waits for the next command with those mounts.
func (p *Pool) Prewarm(mounts []Mount) (cancel func()) { return p.warm.prewarm(mounts) }

// Release implements Runner. The volumes are removed in the background.
func (p *Pool) Release(volumes []Mount) { p.warm.release(volumes) }

// Close removes every container and Scratch volume, but for those that are claimed. No Run may be under way.
func (p *Pool) Close() error {
	// Closing the engine removes whatever the pool could not, so its error is the one that matters.
	p.warm.close()
	if err := closeEngine(p.engine); err != nil {
		return fmt.Errorf("clean-up is unfinished, and the next run or `nestbox clean` will finish it; %w", err)
	}
	return nil
}

func closeEngine(engine Engine) error {
	ctx, cancel := clock.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return engine.Close(ctx)
}

var errClosed = errors.New("the sandbox is closed")
