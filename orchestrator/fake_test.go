package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
	"github.com/nestbox/nestbox/internal/run/guestcmd"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/workspace/workspacetest"
)

// world starts runs on a fake runner, in one workspace and one state directory. Its containers are an interpreter in
// this process. That has the shell's builtins, and these commands: agent, give_up, `view_image WIDTH`, `hang` until
// it is stopped, `connect HOST:PORT` through the proxy, and `rm`, which does nothing. It starts no program.
type world struct {
	*testing.T
	dir, state string
	volumes    workspacetest.Volumes
	runner     *containertest.Runner
	// onHang is called by `hang`.
	onHang func()
	// onTurn gives the exit code of `turn`, by which agents with the same script can differ.
	onTurn func() int
}

func newWorld(t *testing.T) *world {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{T: t, dir: dir, state: t.TempDir()}
	w.check(err)
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// model returns the options of a real client for a scripted server.
func (w *world) model(script string) ModelOptions {
	reply, err := scripted.Parse(script)
	w.check(err)
	server, err := scripted.Start(reply)
	w.check(err)
	w.Cleanup(func() { server.Close() })
	return ModelOptions{BaseURL: server.URL(), Model: "scripted"}
}

// start starts a run, with a scripted model unless the script is empty.
func (w *world) start(script string, options Options) *Run {
	w.Helper()
	var err error
	if script != "" {
		options.Model, err = NewModel(w.model(script))
		w.check(err)
	}
	options.Workspace, options.StateDir, options.PlainCopies = w.dir, w.state, true
	w.volumes, w.runner = workspacetest.Volumes{Dir: w.TempDir()}, &containertest.Runner{Handle: w.handle}
	runner := w.runner
	r, err := start(w.Context(), options, func(context.Context, container.Options) (pool, error) { return runner, nil })
	w.check(err)
	w.Cleanup(func() {
		if !runner.Closed() {
			w.check(r.End(r.Err()))
		}
		if pending := runner.PendingPrewarms(); pending > 1 {
			w.Errorf("%d prewarmed containers were never given up", pending)
		}
	})
	return r
}

func (w *world) handle(ctx context.Context, spec container.Spec) (container.Result, error) {
	if workspacetest.IsCopy(spec) {
		return w.volumes.Copy(spec)
	}
	if slices.Contains(spec.Argv, protocol.ModeLoop) {
		// A loop that fails has been ended by the host, which knows why.
		_ = guestcmd.Loop(ctx, containertest.Dial(ctx, spec))
		return container.Result{}, nil
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(cmp.Or(spec.Script, strings.Join(spec.Argv, " "))), "")
	if err != nil {
		return container.Result{}, err
	}
	var pipe sync.Mutex
	stdout, stderr := lockedWriter{&pipe, spec.Stdout}, lockedWriter{&pipe, cmp.Or(spec.Stderr, spec.Stdout)}
	shell, err := interp.New(
		interp.Dir(w.dir), interp.StdIO(nil, stdout, stderr),
		interp.OpenHandler(func(_ context.Context, p string, flag int, mode os.FileMode) (io.ReadWriteCloser, error) {
			host, writable := w.volumes.HostPath(spec.Mounts, filepath.Join(w.dir, p))
			if flag != os.O_RDONLY && !writable {
				return nil, &fs.PathError{Op: "open", Path: p, Err: syscall.EROFS}
			}
			return os.OpenFile(host, flag, mode)
		}),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(ctx context.Context, args []string) error { return w.command(ctx, spec, args) }
		}))
	if err == nil {
		err = shell.Run(ctx, script)
	}
	if code, exited := errors.AsType[interp.ExitStatus](err); exited {
		return container.Result{ExitCode: int(code)}, nil
	}
	return container.Result{}, err
}

// lockedWriter lets a script's background jobs write one at a time, as a container's pipe does.
type lockedWriter struct {
	mu *sync.Mutex
	w  io.Writer
}

func (l lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.w, io.Discard).Write(p)
}

func (w *world) command(ctx context.Context, spec container.Spec, args []string) error {
	switch args[0] {
	case "rm":
		return nil
	case "hang":
		if w.onHang != nil {
			w.onHang()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(cmp.Or(spec.Timeout, time.Hour)):
			return interp.ExitStatus(124)
		}
	case "view_image":
		width, _ := strconv.Atoi(args[1])
		return callHost(ctx, spec, rpc.Picture{PNG: pictureOf(width)})
	case "turn":
		if code := w.onTurn(); code != 0 {
			return interp.ExitStatus(code)
		}
		return nil
	case "connect":
		conn := containertest.Dial(ctx, spec)
		defer conn.Close()
		if err := protocol.NewConn(conn).Send(rpc.Proxy{}); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", args[1])
		_, err := conn.Read(make([]byte, 1))
		return err
	case "give_up":
		return callHost(ctx, spec, rpc.GiveUp{Reason: strings.Join(args[1:], " ")})
	case "agent":
		spawn, err := guestcmd.ParseAgent(args[1:], nil)
		if err != nil {
			return err
		}
		spawn.Dir, spawn.Env = protocol.Raw(w.dir), nil
		return callHost(ctx, spec, spawn)
	}
	return interp.ExitStatus(127)
}

// callHost sends a request from a command, and prints the answer with any patch.
func callHost(ctx context.Context, spec container.Spec, request protocol.Message) error {
	conn := containertest.Dial(ctx, spec)
	defer conn.Close()
	var answer rpc.Answer
	err := protocol.NewConn(conn).Ask(request, &answer)
	_, _ = fmt.Fprintln(interp.HandlerCtx(ctx).Stdout, strings.TrimSpace(answer.Text+answer.Error+string(answer.Patch)))
	if err != nil || answer.Code == 0 {
		return err
	}
	return interp.ExitStatus(answer.Code)
}

// turn gives the root a task that must succeed, and checks that the answer holds each of the texts.
func (w *world) turn(r *Run, task string, texts ...string) {
	w.Helper()
	answer, err := r.Turn(w.Context(), task)
	w.check(err)
	w.wantIn(answer, texts...)
}

func (w *world) wantIn(got string, texts ...string) {
	w.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			w.Errorf("%q is not in %q", text, got)
		}
	}
}

func (w *world) wantError(err, kind error, text string) {
	w.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		w.Errorf("got the error %v, want %q of the kind %q", err, text, kind)
	}
}

// wantFile checks a file of the workspace, whose content is "missing" if it does not exist.
func (w *world) wantFile(name, want string) {
	w.Helper()
	got, err := os.ReadFile(filepath.Join(w.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		got = []byte("missing")
	}
	if strings.TrimSpace(string(got)) != want {
		w.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (w *world) journalOf(r *Run) string { return journal.Path(w.state, r.ID()) }

// eventsOf returns a run's events of one type.
func eventsOf[E journal.Event](w *world, r *Run) (events []E) {
	w.Helper()
	file, err := os.Open(w.journalOf(r))
	w.check(err)
	defer file.Close()
	for event, err := range journal.Events(file) {
		w.check(err)
		if e, ok := event.(E); ok {
			events = append(events, e)
		}
	}
	return events
}
