package volume

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// meteredRunner counts the bytes that its containers are sent.
type meteredRunner struct {
	container.Runner
	sent atomic.Int64
}

func (r *meteredRunner) Write(p []byte) (int, error) {
	r.sent.Add(int64(len(p)))
	return len(p), nil
}

func (r *meteredRunner) Run(ctx context.Context, spec container.Spec) (container.Result, error) {
	if spec.Stdin != nil {
		spec.Stdin = io.TeeReader(spec.Stdin, r)
	}
	return r.Runner.Run(ctx, spec)
}

func TestAKeptTreeIsWrittenOnceAndStaysPrivate(t *testing.T) {
	const large = 1 << 20
	options := container.Options{Image: containertest.Busybox(t), Guest: containertest.Guest(t)}
	store, dir, state := newStore(t), t.TempDir(), t.TempDir()
	containertest.RemoveCaches(t, dir)
	sh(t, dir, `mkdir -p deps/a deps/gone; cd deps; head -c 1048576 /dev/zero >large; echo one >a/f; touch gone/f`)
	in := func(m *Maker, mount container.Mount, script string) string {
		t.Helper()
		var out strings.Builder
		result, err := m.Runner.Run(t.Context(), container.Spec{
			Script: script, Dir: mount.Target, Mounts: []container.Mount{mount}, Stdout: &out, Stderr: &out,
		})
		if err != nil || result.ExitCode != 0 {
			t.Fatalf("%s: %v: %s", script, err, &out)
		}
		return strings.Join(strings.Fields(out.String()), " ")
	}
	// begin starts a run, and makes a copy in which deps/a/f must hold the text.
	begin := func(text string, wantWhole bool) (*Maker, *Copy) {
		t.Helper()
		box, err := backend.Open(t.Context(), options)
		must(t, err)
		runner := &meteredRunner{Runner: box}
		m := &Maker{Runner: runner, Store: store, MaxBytes: 4 * large, Kept: NewKept(dir, state)}
		m.Warn, m.Kept.minFiles = func(text string) { t.Error(text) }, 1
		t.Cleanup(func() {
			m.Kept.Close()
			must(t, box.Close())
		})
		tree := treeOf(t, store, dir)
		c, err := m.New(t.Context(), tree, store.TimesOf(tree))
		must(t, err)
		if whole := runner.sent.Load() > large; whole != wantWhole {
			t.Errorf("the engine was sent %d bytes", runner.sent.Load())
		}
		if got := in(m, c.Mount, "ls deps; cat deps/a/f"); got != text {
			t.Errorf("the copy has %q, want %q", got, text)
		}
		return m, c
	}
	wantChanges := func(c *Copy, want string) {
		t.Helper()
		tree, err := c.Read(t.Context())
		must(t, err)
		changes, err := store.Diff(c.layer.tree, tree)
		must(t, err)
		var paths []string
		for _, change := range changes {
			paths = append(paths, change.Path)
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("the copy's changes are %q, want %q", got, want)
		}
	}

	first, abandoned := begin("a gone large one", true)
	in(first, abandoned.Mount, "rm deps/large; echo work >deps/a/new")
	wantChanges(abandoned, "deps/a/new deps/large")
	// A run that starts meanwhile must leave the volume as it is, and so must a clean-up.
	sh(t, dir, "echo two >deps/a/f; rm -r deps/gone")
	begin("a large two", true)
	must(t, backend.RemoveCache(t.Context(), container.EngineChoice{}, dir))
	if got := in(first, abandoned.Mount, "cat deps/a/f"); got != "one" {
		t.Errorf("the first copy has %q", got)
	}
	first.Kept.Close()

	next, c := begin("a large two", false)
	wantChanges(c, "")
	recovered, err := (&Maker{Runner: first.Runner, Store: store, MaxBytes: large}).
		Reopen(abandoned.Address(), snapshot.Times{})
	must(t, err)
	wantChanges(recovered, "deps/a/new deps/large")
	next.Kept.Close()

	// This is what a run leaves that is killed while it writes.
	in(next, next.Kept.mount(protocol.LayerDir), "rm -r seal; echo half >lower/deps/a/f; touch lower/deps/stray")
	begin("a large two", true)
}
