package orchestrator_test

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/model/scripted"
	"github.com/nestbox/nestbox/orchestrator"
	"github.com/nestbox/nestbox/sandbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const script = `
task delegate
$ agent child
task child
$ echo "$GREETING" | tee note
task hang
$ agent sleep
task sleep
$ sleep 1000
task loop
$ true
repeat
`

// onEvent calls a function when the journal gets a line that holds a text.
type onEvent struct {
	text string
	call func()
}

func (o onEvent) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(o.text)) {
		o.call()
	}
	return len(line), nil
}

// TestUsedAlone is a program that has only the public packages: turns that succeed, are cancelled and run out of
// budget, then a command of its own, all in one run that leaves nothing behind.
func TestUsedAlone(t *testing.T) {
	containertest.RequireDocker(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	must(err)
	containertest.RemoveCaches(t, workspace)
	reply, err := scripted.Parse(script)
	must(err)
	server, err := scripted.Start(reply)
	must(err)
	defer server.Close()

	model, err := orchestrator.NewModel(orchestrator.ModelOptions{BaseURL: server.URL(), Model: "scripted"})
	must(err)
	hanging, cancel := context.WithCancel(t.Context())
	defer cancel()
	run, err := orchestrator.Start(t.Context(), orchestrator.Options{
		Model: model, Workspace: workspace, StateDir: t.TempDir(), Env: []string{"GREETING=hello"},
		Sandbox: sandbox.Options{Image: containertest.Busybox(t), Guest: containertest.Guest(t)},
		Budget:  orchestrator.Budget{Steps: 2},
		Events:  onEvent{`"command":"sleep 1000"`, cancel},
	})
	must(err)

	if _, err := run.Turn(hanging, "hang"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled turn gives %v", err)
	}
	if _, err := run.Turn(t.Context(), "loop"); !errors.Is(err, orchestrator.ErrBudget) {
		t.Errorf("an endless turn gives %v", err)
	}
	if _, err := run.Turn(t.Context(), " "); !errors.Is(err, orchestrator.ErrOptions) {
		t.Errorf("a blank task gives %v", err)
	}
	if answer, err := run.Turn(t.Context(), "delegate"); !strings.HasPrefix(answer, "hello\n") || err != nil {
		t.Errorf("the answer is %q, %v", answer, err)
	}
	var output strings.Builder
	result, err := run.Exec(t.Context(), orchestrator.Command{
		Argv: []string{"sh", "-c", "cat note; exit 5"}, Stdout: &output,
	})
	if output.String() != "hello\n" || result.ExitCode != 5 || err != nil {
		t.Errorf("Exec gives %q, code %d, %v", output.String(), result.ExitCode, err)
	}

	must(run.End(nil))
	if _, err := run.Turn(t.Context(), "delegate"); err == nil {
		t.Error("a run that has ended takes a turn")
	}
	left := containertest.Docker(t, "ps", "--all", "--quiet", "--filter", "label=nestbox.run="+run.ID())
	if len(left) > 0 {
		t.Errorf("the containers %v are left", left)
	}
}
