package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/orchestrator"
	"github.com/nestbox/nestbox/sandbox"
)

// doctor prints a line for each check.
type doctor struct {
	// done holds the checks that have a line.
	done   map[string]bool
	failed bool
	// interrupted silences the checks that fail only because of Ctrl-C.
	interrupted func() error
}

func (d *doctor) print(verdict, check, text string) {
	if d.interrupted() != nil {
		return
	}
	d.done[check] = true
	heading := fmt.Sprintf("%-4s  %-9s  ", verdict, check)
	fmt.Println(heading + strings.ReplaceAll(tui.Safe(text), "\n", "\n"+strings.Repeat(" ", len(heading))))
}

func (d *doctor) warn(check string, warnings []string) {
	for _, warning := range warnings {
		d.print("warn", check, warning)
	}
}

// passes prints a failure and reports whether there was none.
func (d *doctor) passes(check string, err error) bool {
	if err != nil {
		d.failed = true
		d.print("FAIL", check, err.Error())
	}
	return err == nil
}

// checkSandbox checks the engine, the limits, the image, the workspace and the promises. It stops when no container
// can run.
func (d *doctor) checkSandbox(ctx context.Context, options orchestrator.Options) {
	// The limits and the image can be checked without a workspace, so its error waits for its turn.
	w, layout, workspaceErr := findWorkspace(options)
	setup := poolOptions(options.Sandbox, w, layout)
	setup.NoOverlays = options.PlainCopies
	if !d.checkEngine(ctx, setup) {
		return
	}
	pool, err := backend.Open(ctx, setup)
	if _, unenforced := errors.AsType[container.LimitError](err); unenforced {
		d.passes("limits", err)
		return
	}
	if !d.passes("image", err) {
		return
	}
	defer d.close(pool)
	d.print("ok", "limits", "the engine can enforce the memory, CPU and process limits that are set")
	d.warn("limits", pool.Info().Warnings)

	info, err := pool.Probe(ctx, nil)
	if !d.passes("image", err) {
		return
	}
	d.print("ok", "image", fmt.Sprintf("%s: %s, with %s", info.Image, info.System, info.Shell))

	var seen []container.Mount
	if d.passes("workspace", workspaceErr) && d.checkWorkspace(ctx, pool, w, layout, options.ReadOnly) &&
		!info.NeedsCopy() {
		seen = layout.OneOffMounts()
	}
	d.prove(ctx, pool, setup, seen)
	d.suggestRuntime(ctx, info, setup)
}

// checkWorkspace says how commands get the workspace, and reports whether they can.
func (d *doctor) checkWorkspace(
	ctx context.Context, pool *container.Pool, w *locate.Workspace, layout *mounts.Layout, readOnly bool,
) bool {
	var err error
	info, mode := pool.Info(), "mounted"
	uid := w.UID
	switch {
	case info.Remote == "" && info.NotOwner:
		mode, uid = "copied and synced back, since that user does not own it", info.UID
	case info.Remote == "":
		err = checkMount(ctx, pool, w.Root, layout, readOnly)
	default:
		mode = "copied to the engine and back, since the engine cannot see it (" + info.Remote + ")"
		err = layout.CheckRemote(info.Remote)
	}
	if d.passes("workspace", err) {
		d.print("ok", "workspace", fmt.Sprintf("%s, as %s (uid %d), %s", w.Root, info.User, uid, mode))
		d.warn("workspace", w.Warnings)
	}
	return err == nil
}

// poolOptions returns the options that a run would give its pool. w and layout may be nil.
func poolOptions(o sandbox.Options, w *locate.Workspace, layout *mounts.Layout) container.Options {
	options := container.Options{
		Image: o.Image, ToolboxBase: o.ToolboxBase, Guest: o.Guest, Runtime: o.Runtime,
		Limits: container.Limits(o.Limits), Progress: o.Progress, User: o.User, ShareTools: o.ShareTools,
		Engine: container.EngineChoice(o.Engine),
	}
	if w != nil {
		options.Project, options.UID, options.GID = w.Root, w.UID, w.GID
	}
	if layout != nil {
		options.Shared = layout.Sources()
	}
	return options
}

// findWorkspace returns the workspace and the root agent's mount layout. With an error, it returns what it has found.
func findWorkspace(options orchestrator.Options) (*locate.Workspace, *mounts.Layout, error) {
	w, err := locate.Find(options.Workspace)
	if err != nil {
		return nil, nil, err
	}
	state, err := appdir.State()
	if err != nil {
		return w, nil, err
	}
	layoutOptions, err := mounts.HostOptions(state, backend.Sockets(options.Sandbox.Engine.Address))
	if err != nil {
		return w, nil, err
	}
	layoutOptions.ReadOnly = options.ReadOnly
	for _, m := range options.Mounts {
		mount := container.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
		layoutOptions.Mounts = append(layoutOptions.Mounts, mount)
	}
	layout, err := mounts.New(w, layoutOptions)
	if err != nil {
		return w, nil, err
	}
	return w, layout, nil
}

// checkMount checks that a command finds the host's files and is allowed to write. It changes nothing.
func checkMount(ctx context.Context, runner container.Runner, root string, layout *mounts.Layout, readOnly bool) error {
	entry := "."
	if entries, _ := os.ReadDir(root); len(entries) > 0 {
		entry = "./" + entries[len(entries)-1].Name()
	}
	var output bytes.Buffer
	result, err := runner.Run(ctx, container.Spec{
		Script: `[ -e "$ENTRY" ] || [ -L "$ENTRY" ] || exit 10; [ -w . ] || exit 11`, Env: []string{"ENTRY=" + entry},
		Mounts: layout.OneOffMounts(), Dir: root, Stdout: &output, Timeout: time.Minute,
	})
	switch {
	case errors.As(err, new(container.MountError)):
		return err
	case err != nil:
		return fmt.Errorf("%w; the engine must be able to see %s: share it with the engine's machine", err, root)
	case result.ExitCode == 10:
		return fmt.Errorf("containers see another %s than this machine does; share it with the engine's machine", root)
	case result.ExitCode == 11 && !readOnly:
		return fmt.Errorf("commands cannot write in %s as its owner; run `chmod u+w` on it, or use --read-only", root)
	case result.ExitCode != 0 && result.ExitCode != 11:
		return fmt.Errorf("a test command ended with code %d (%s); try another --image",
			result.ExitCode, output.String())
	}
	return nil
}
