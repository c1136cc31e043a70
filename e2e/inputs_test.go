package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/model/scripted"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// largeWorld runs nestbox without the race detector, under which megabytes of text take minutes.
func largeWorld(t *testing.T) *world {
	w := newWorld(t)
	w.program = staticBuild(t)
	return w
}

// refuses runs nestbox with an endless stdin, and expects wrong usage with a message.
func (w *world) refuses(message string, args ...string) {
	w.t.Helper()
	endless, err := os.Open("/dev/zero")
	check(w.t, err)
	defer endless.Close()
	p := w.command(args...)
	p.Stdin = endless
	if got := p.start().exits(2).stderr.String(); !strings.Contains(got, message) {
		w.t.Errorf("%q says %.300q, want %q", args, got, message)
	}
}

func TestEndlessInputIsRefused(t *testing.T) {
	w := largeWorld(t)
	w.model("task *\n= done\n")
	w.refuses("binary data", "run", "task")
	text := w.command("run", "task")
	text.Stdin = strings.NewReader(strings.Repeat("text\n", 1<<20))
	text.start().exits(2).expect(&text.stderr, "limit of 2 MiB")
	w.refuses("limit of 32 MiB", "map", "-")
	w.refuses("limit of 32 MiB", "map", "/dev/zero")
	w.refuses("256 KiB", "config", "--config", "/dev/zero")
	w.refuses("limit of 256 MiB", "check", "-")
	w.refuses("limit of 256 MiB", "log", "/dev/zero")
	w.refuses("limit of 256 MiB", "verify", "/dev/zero")
	w.refuses("limit of 256 MiB", "run", "--replay", "/dev/zero")
	w.refuses("limit of 2 MiB")
	w.refuses("limit of 2 MiB", "ask")
}

func TestSignalEndsTheWaitForAPipe(t *testing.T) {
	w := newWorld(t)
	for i, args := range [][]string{{"map", "--exec"}, {"config", "--config"}, {"log"}, {"verify"}} {
		path := filepath.Join(w.home, "pipe"+strconv.Itoa(i))
		check(t, syscall.Mkfifo(path, 0o600))
		p := w.command(append(args, path)...).start()
		// This succeeds only once nestbox is opening the other end.
		w.waitFor("a reader of the pipe", func() bool {
			writer, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			if err == nil {
				t.Cleanup(func() { _ = writer.Close() })
			}
			return err == nil
		})
		p.signal(syscall.SIGTERM)
		p.exits(130)
	}
}

func TestScaleTasksAndCommandsAtTheirLimits(t *testing.T) {
	requireSuite(t, "scale")
	w := largeWorld(t)
	const maxCommand = 2 << 20
	count := func(size int) string {
		const head, tail = "wc -c <<'E'\n", "\nE"
		return head + strings.Repeat("a", size-len(head+tail)) + tail
	}
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		switch {
		case len(c.Task) != prompt.MaxTask:
			return scripted.Answer("the task has " + strconv.Itoa(len(c.Task)) + " bytes")
		case c.Step > 0:
			return scripted.Answer(strings.Join(c.Results, "\n"))
		case c.Task[0] == 'r':
			const pipe = `head -c %d /dev/zero | tr '\0' '<' | agent -`
			return scripted.Bash(fmt.Sprintf(pipe, prompt.MaxTask), fmt.Sprintf(pipe, prompt.MaxTask+1))
		}
		return scripted.Bash(count(maxCommand), strings.Repeat("( ", 5000)+"touch deep"+strings.Repeat(" )", 5000))
	})
	p := w.command("run", "--max-tokens", "off")
	p.Stdin = strings.NewReader(strings.Repeat("r", prompt.MaxTask))
	p.start().exits(0)
	for _, want := range []string{"2097139\n", "limit of 100 levels", "limit of 2 MiB", "[exit code 2]"} {
		p.expect(&p.stdout, want)
	}
	w.lacks("deep")
}

func TestMaxOutputStopsAModelsCommandButNotExec(t *testing.T) {
	w := newWorld(t)
	w.model("task *\n$ yes\n")
	p := w.command("run", "--max-output", "1m", "print").start().exits(0)
	p.expect(&p.stdout, "output limit of 1MiB")
	w.command("exec", "--max-output", "1k", "--", "head", "-c", "5000", "/dev/zero").
		start().exits(0).printed(strings.Repeat("\x00", 5000))
}

func TestLongInstructionsAreCut(t *testing.T) {
	w := newWorld(t)
	w.write("AGENTS.md", strings.Repeat("a", 64<<10-len("kept"))+"keptlost")
	w.model("task *\n= {system}\n")
	p := w.command("run", "task").start().exits(0)
	p.expect(&p.stdout, "kept\n[The file goes on.")
	p.expect(&p.stderr, "64 KiB")
}
