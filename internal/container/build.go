package container

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Builder is the part of an Engine that turns what set-up commands leave into an image, and keeps that for later runs.
type Builder interface {
	// Base identifies all that an image starts from: the run's image, the platform and the user.
	Base() string
	// Use makes later containers start from the image that was saved under the key, not before since. It returns the
	// variables that were saved with it. No container may be starting.
	Use(ctx context.Context, key string, since time.Time) (env []string, found bool, err error)
	// NewDraft begins an image. The caller closes the Draft.
	NewDraft(ctx context.Context, options BuildOptions) (Draft, error)
	// CacheID changes when the Cache of a workspace is made anew, and is empty while there is none.
	CacheID(ctx context.Context, workspace string) (string, error)
}

// Draft is an image in the making. Its containers have root's rights and a writable system, and each starts from the
// last Commit. Close removes all of it that is not saved.
type Draft interface {
	Engine
	Facts() DraftFacts
	// Commit takes the files of a container that is still there.
	Commit(ctx context.Context, id string) error
	// Save gives the last Commit its key. No container may be left.
	Save(ctx context.Context, key string, env []string) error
}

// DraftFacts is what a Build must know of its Draft.
type DraftFacts struct {
	// User is who the image is for.
	User User
	// Prelude, if set, must run and be committed before any other command. If the sandbox cannot run it, the engine
	// cannot make this kind of image.
	Prelude *Spec
	// Omitted is as in Build.
	Omitted []string
}

// BuildOptions describe a Build.
type BuildOptions struct {
	// Owner is the state directory whose `nestbox clean` removes the image.
	Owner string
	// Reachable reports whether the commands can reach HOST:PORT.
	Reachable func(endpoint string) bool
}

// Build makes an image from commands, which run one after the other.
type Build struct {
	// Omitted names the hosts of this machine's package sources that the commands do not get.
	Omitted []string

	draft Draft
	pool  *Pool
	// path is the PATH of a fresh command.
	path string
}

// Base is Builder.Base.
func (p *Pool) Base() string { return p.engine.Builder().Base() }

// CacheID is Builder.CacheID.
func (p *Pool) CacheID(ctx context.Context, workspace string) (string, error) {
	return p.engine.Builder().CacheID(ctx, workspace)
}

// UseImage gives all later commands the image that a Build has saved under the key, not before since. It reports
// whether there is one. No command may be running or announced.
func (p *Pool) UseImage(ctx context.Context, key string, since time.Time) (found bool, err error) {
	p.warm.drain()
	exported, found, err := p.engine.Builder().Use(ctx, key, since)
	if found {
		p.exported = exported
	}
	return found, err
}

// NewBuild begins an image on top of the pool's. The caller closes the Build.
func (p *Pool) NewBuild(ctx context.Context, options BuildOptions) (*Build, error) {
	draft, err := p.engine.Builder().NewDraft(ctx, options)
	if err != nil {
		return nil, err
	}
	facts := draft.Facts()
	b := &Build{Omitted: facts.Omitted, draft: draft, pool: p.sibling(draft, true)}
	b.pool.building, b.pool.imageEnv = true, append(slices.Clip(p.imageEnv),
		fmt.Sprint("NESTBOX_UID=", facts.User.UID), fmt.Sprint("NESTBOX_GID=", facts.User.GID))
	prelude := facts.Prelude
	if prelude == nil {
		return b, nil
	}
	output := truncate.New(2000)
	prelude.Stdout, prelude.NoDiskLimit = output, true
	result, err := b.Run(ctx, *prelude)
	if err == nil && result.ExitCode == 0 {
		return b, nil
	}
	b.Close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err == nil {
		err = fmt.Errorf("exit code %d: %s", result.ExitCode, strings.TrimSpace(output.String()))
	}
	return nil, NoHostLayers(err.Error())
}

// NoHostLayers returns the error of an engine that cannot give the host image a writable system.
func NoHostLayers(why string) error {
	return SetupError{Err: fmt.Errorf("--setup needs a writable layer over this machine's programs, which this "+
		"engine cannot give (%s); add --image toolbox, or name another image", why)}
}

// Run is Pool.Run. What the command has written to the system stays for the next, if it ends with 0 and within its
// limits.
func (b *Build) Run(ctx context.Context, spec Spec) (Result, error) {
	return b.pool.run(ctx, spec, func(x *execution, result Result) error {
		b.path = x.base["PATH"]
		if result.ExitCode != 0 || len(result.Hit) > 0 {
			return nil
		}
		return b.draft.Commit(ctx, x.ID())
	})
}

// Save keeps the image under the key, with the variables that its commands have exported. No command may follow.
func (b *Build) Save(ctx context.Context, key string, exported []string) error {
	b.pool.warm.close()
	exported = slices.Clone(exported)
	for i, entry := range exported {
		if path, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			exported[i] = "PATH=" + strings.Replace(path, b.path, freshPath, 1)
		}
	}
	return b.draft.Save(ctx, key, exported)
}

// Close removes the containers, and the image unless it is saved. What it cannot remove is left for `nestbox clean`.
func (b *Build) Close() { _ = b.pool.Close() }

// freshPath stands, in a saved PATH, for that of a fresh command, which differs between workspaces.
const freshPath = "${PATH}"

// applyExported adds the variables that were saved with the image.
func (p *Pool) applyExported(env protocol.Variables) {
	fresh := env["PATH"]
	env.Apply(protocol.Convert[protocol.Raw](p.exported))
	env["PATH"] = strings.Replace(env["PATH"], freshPath, fresh, 1)
}

// buildEnv takes the place of toolEnv while an image is made: programs go into the system, and caches stay out of it.
var buildEnv = []protocol.Raw{
	"HOME=/root", "TMPDIR=/tmp", "GOBIN=/usr/local/bin", "CARGO_INSTALL_ROOT=/usr/local",
	"PIPX_HOME=/opt/pipx", "PIPX_BIN_DIR=/usr/local/bin", "UV_TOOL_DIR=/opt/uv-tools", "UV_TOOL_BIN_DIR=/usr/local/bin",
	"GOCACHE=/tmp/go-build", "GOMODCACHE=/tmp/go-mod", "npm_config_cache=/tmp/npm", "PIP_CACHE_DIR=/tmp/pip",
	"UV_CACHE_DIR=/tmp/uv", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_ROOT_USER_ACTION=ignore",
}
