package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/orchestrator"
)

type doctor struct {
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
	fmt.Printf("%-4s  %-9s  %s\n", verdict, check, strings.ReplaceAll(tui.Safe(text), "\n", "\n"+strings.Repeat(" ", 17)))
}

// passes prints a failure and reports whether there was none.
func (d *doctor) passes(check string, err error) bool {
	if err != nil {
		d.failed = true
		d.print("FAIL", check, err.Error())
	}
	return err == nil
}

func (d *doctor) checkSandbox(ctx context.Context, options orchestrator.Options) {
	engine, err := backend.Describe(ctx)
	if !d.passes("engine", err) {
		return
	}
	d.print("ok", "engine", engine)

	o := options.Sandbox
	poolOptions := container.Options{
		Image: o.Image, ToolboxBase: o.ToolboxBase, Guest: o.Guest, Runtime: o.Runtime,
		Limits: container.Limits(o.Limits), Progress: o.Progress,
	}

	w, workspaceErr := locate.Find(options.Workspace)
	var v *mounts.Layout
	if workspaceErr == nil {
		if v, workspaceErr = rootView(w, options); workspaceErr == nil {
			poolOptions.Shared = v.Sources()
		}
		poolOptions.Project, poolOptions.UID, poolOptions.GID = w.Root, w.UID, w.GID
	}
	box, err := backend.Open(ctx, poolOptions)
	if _, unenforced := errors.AsType[container.LimitError](err); unenforced {
		d.passes("limits", err)
		return
	} else if !d.passes("image", err) {
		return
	}
	defer func() { d.passes("engine", box.Close()) }()
	d.print("ok", "limits", "the engine can enforce the memory, CPU and process limits that are set")
	for _, warning := range box.Info().Warnings {
		d.print("warn", "limits", warning)
	}
	info, err := box.Probe(ctx, nil)
	if !d.passes("image", err) {
		return
	}
	d.print("ok", "image", fmt.Sprintf("%s: %s, with %s", info.Image, info.System, info.Shell))
	if !d.passes("workspace", workspaceErr) {
		return
	}
	mode := "mounted"
	if info.Remote == "" {
		err = checkMount(ctx, box, w, v, options)
	} else {
		mode, err = "copied to the engine and back, since the engine cannot see it ("+info.Remote+")", v.CheckRemote(info.Remote)
	}
	if d.passes("workspace", err) {
		d.print("ok", "workspace", fmt.Sprintf("%s, as %s (uid %d), %s", w.Root, info.User, w.UID, mode))
		for _, warning := range w.Warnings {
			d.print("warn", "workspace", warning)
		}
	}
}

func rootView(w *locate.Workspace, options orchestrator.Options) (*mounts.Layout, error) {
	state, err := appdir.State()
	if err != nil {
		return nil, err
	}
	viewOptions, err := mounts.HostOptions(state, backend.Sockets())
	if err != nil {
		return nil, err
	}
	viewOptions.ReadOnly = options.ReadOnly
	for _, m := range options.Mounts {
		mount := container.Mount{Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
		viewOptions.Mounts = append(viewOptions.Mounts, mount)
	}
	return mounts.New(w, viewOptions)
}

// checkMount sees that a command finds the host's files, and may write. It changes nothing.
func checkMount(ctx context.Context, box container.Runner, w *locate.Workspace, v *mounts.Layout, options orchestrator.Options) error {
	entry := "."
	if entries, _ := os.ReadDir(w.Root); len(entries) > 0 {
		entry = "./" + entries[len(entries)-1].Name()
	}
	var output bytes.Buffer
	result, err := box.Run(ctx, container.Spec{
		Script: `[ -e "$ENTRY" ] || [ -L "$ENTRY" ] || exit 10; [ -w . ] || exit 11`, Env: []string{"ENTRY=" + entry},
		Mounts: v.OneOffMounts(), Dir: w.Root, Stdout: &output, Timeout: time.Minute,
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w; the engine must be able to see %s: share it with the engine's machine", err, w.Root)
	case result.ExitCode == 10:
		return fmt.Errorf("containers see another %s than this machine does; share it with the engine's machine", w.Root)
	case result.ExitCode == 11 && !options.ReadOnly:
		return fmt.Errorf("commands cannot write in %s as its owner; run `chmod u+w` on it, or use --read-only", w.Root)
	case result.ExitCode != 0 && result.ExitCode != 11:
		return fmt.Errorf("a test command ended with code %d (%s); try another --image", result.ExitCode, output.String())
	}
	return nil
}

func (d *doctor) checkModel(ctx context.Context, cfg *config.Config) {
	model, err := newModel(cfg)
	if !d.passes("model", err) {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("no reply in 2 minutes; check --base-url and the server's log"))
	defer cancel()
	reply, err := model.Complete(ctx, agent.Request{
		Messages: []agent.Message{{Role: agent.RoleUser, Text: "Call the tool ping once."}},
		Tools:    []agent.ToolSpec{{Name: "ping", Description: "Ping.", Parameters: json.RawMessage(`{"type":"object","properties":{}}`)}},
	})
	switch {
	case !d.passes("model", err):
	case len(reply.Message.Calls) == 0:
		d.print("warn", "model", fmt.Sprintf("%s at %s answers, but did not call a tool; choose a --model that can", cfg.Model, cfg.BaseURL))
	default:
		d.print("ok", "model", fmt.Sprintf("%s at %s answers and calls tools", cfg.Model, cfg.BaseURL))
	}
}
