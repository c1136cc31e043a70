package e2e

import (
	"errors"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
)

// TestScripts runs each file of testdata in a world of its own, whose workspace is $WORK. Besides testscript's
// commands, a script has:
//
//	status CODE PROGRAM ARG…  exec, with exactly that exit code
//	model FILE                serve a scripted.Parse script, and point nestbox at it
//	journal [TYPE…]           print the last run's events, or those of the given types
//	image NAME                set NESTBOX_IMAGE to the test image busybox, debian or entrypoint
func TestScripts(t *testing.T) { runScripts(t, "testdata") }

func TestScaleScripts(t *testing.T) {
	requireSuite(t, "scale")
	runScripts(t, "testdata/scale")
}

func runScripts(t *testing.T, dir string) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			w := worldAround(env.T().(testing.TB), env.WorkDir)
			env.Vars, env.Values[worldKey{}] = append(env.Vars, w.env...), w
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":  scriptCommand(2, statusCommand),
			"model":   scriptCommand(1, modelCommand),
			"journal": scriptCommand(0, journalCommand),
			"image":   scriptCommand(1, imageCommand),
		},
	})
}

type worldKey struct{}

func scriptCommand(
	minArgs int, run func(*testscript.TestScript, *world, []string),
) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("this command takes at least %d arguments, and no !", minArgs)
		}
		run(ts, ts.Value(worldKey{}).(*world), args)
	}
}

func statusCommand(ts *testscript.TestScript, _ *world, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

func modelCommand(ts *testscript.TestScript, w *world, args []string) {
	for _, variable := range w.model(ts.ReadFile(args[0])) {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
}

func journalCommand(ts *testscript.TestScript, w *world, types []string) {
	// Asking for the stream empties it, even if no event matches.
	stdout := ts.Stdout()
	for line := range strings.Lines(ts.ReadFile(journal.Path(w.stateDir(), w.lastRun()))) {
		event, err := journal.Decode([]byte(line))
		ts.Check(err)
		if len(types) == 0 || slices.Contains(types, event.Head().Type) {
			_, _ = io.WriteString(stdout, line)
		}
	}
}

func imageCommand(ts *testscript.TestScript, w *world, args []string) {
	images := map[string]func(testing.TB) string{
		"busybox": containertest.Busybox, "debian": containertest.Debian, "entrypoint": containertest.Entrypoint,
	}
	image, ok := images[args[0]]
	if !ok {
		ts.Fatalf("there is no test image %q", args[0])
	}
	ts.Setenv("NESTBOX_IMAGE", image(w.t))
}
