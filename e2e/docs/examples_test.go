package docs

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

const (
	// prompt is not "$ ", since nestbox prints that before a model's command.
	prompt = "% "
	// shownHome is what the manual calls the home directory.
	shownHome = "/home/you"

	gitIdentity = "git config --global user.name You; git config --global user.email you@example.com\n"
)

// TestExamples runs the console blocks of each page, in order and in one shell, on the real engine.
//
// A line that starts with "% " is a command, which a final backslash continues. The lines after it are its stdout and
// stderr. A command that fails must be followed by "echo $?". In the output, "..." stands for any text within a line,
// or for any lines when it is alone on its line. Run ids, durations and token counts match any others.
//
// testdata/PAGE.txtar holds the page's files. Its file "model" is the script of the model, and its comment is a shell
// script that runs first, in the home directory.
func TestExamples(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the examples show a Linux host")
	}
	containertest.RequireDocker(t)
	for _, p := range allPages(t) {
		steps := stepsOf(p)
		if len(steps) == 0 {
			continue
		}
		name := strings.TrimSuffix(path.Base(p.path), ".md")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixture, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
			check(t, err)
			for i, got := range runSession(t, fixture, steps) {
				step := steps[i]
				if !matches(step.output, got.output) {
					t.Errorf("%s:%d: %sprinted:\n%s\nThe page shows:\n%s",
						p.path, step.line, step.command, got.output, step.output)
				}
				showsCode := i+1 < len(steps) && steps[i+1].command == "echo $?\n"
				if got.exitCode != "0" && !showsCode {
					t.Errorf("%s:%d: %sexited with %s", p.path, step.line, step.command, got.exitCode)
				}
			}
		})
	}
}

func TestGuidesSayWhichCommandsAreNotRun(t *testing.T) {
	for _, p := range allPages(t) {
		if p.path != "docs/getting-started.md" && path.Dir(p.path) != "docs/guides" {
			continue
		}
		for _, b := range p.blocks {
			if b.language != "console" && !b.notRun {
				t.Errorf("%s:%d: make this a console block, or put <!-- not run: REASON --> above it", p.path, b.line)
			}
		}
	}
}

// step is a command of a console block, with the output that the page shows.
type step struct {
	line            int
	command, output string
}

func stepsOf(p page) []step {
	var steps []step
	for _, b := range p.blocks {
		if b.language == "console" && !b.notRun {
			steps = append(steps, b.steps()...)
		}
	}
	return steps
}

func (b block) steps() []step {
	var steps []step
	number := b.line
	for line := range strings.Lines(b.text) {
		number++
		if command, ok := strings.CutPrefix(line, prompt); ok || len(steps) == 0 {
			steps = append(steps, step{line: number, command: command})
		} else if last := &steps[len(steps)-1]; strings.HasSuffix(last.command, "\\\n") {
			last.command += line
		} else {
			last.output += line
		}
	}
	return steps
}

type result struct{ output, exitCode string }

// runSession runs the steps as a user without a terminal would, in a home directory of their own.
func runSession(t *testing.T, fixture *txtar.Archive, steps []step) []result {
	home, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, txtar.Write(fixture, home))
	defer removeCaches(t, home)

	// NUL bytes set off each command's output and exit code.
	script := "set -e\n" + gitIdentity + string(fixture.Comment) + "cd\nset +e\nprintf '\\0'\n"
	for _, step := range steps {
		script += step.command + `code=$?; printf '\0%d\0' $code; (exit $code)` + "\n"
	}
	// The timeout ends a session that hangs, and says nothing about speed.
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script+"true")
	shell.Dir, shell.Env = home, append(userEnv(t, home), startModel(t, home)...)
	// A session of its own has no terminal on which nestbox could ask for approval.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	output, err := shell.CombinedOutput()
	fields := strings.Split(strings.ReplaceAll(string(output), home, shownHome), "\x00")
	if err != nil || len(fields) != 2*len(steps)+2 {
		t.Fatalf("the session broke off (%v):\n%s", err, output)
	}
	results := make([]result, len(steps))
	for i := range results {
		results[i] = result{output: fields[2*i+1], exitCode: fields[2*i+2]}
	}
	return results
}

func userEnv(t *testing.T, home string) []string {
	bin := t.TempDir()
	check(t, os.Symlink(containertest.Guest(t), filepath.Join(bin, "nestbox")))
	realHome, err := os.UserHomeDir()
	check(t, err)
	env := []string{
		"HOME=" + home, "PATH=" + bin + ":" + os.Getenv("PATH"), "LC_ALL=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
		"DOCKER_CONFIG=" + cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(realHome, ".docker")),
	}
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "DOCKER_") {
			env = append(env, entry)
		}
	}
	return env
}

// startModel serves the fixture's script, and returns the environment variables that point nestbox at it.
func startModel(t *testing.T, home string) []string {
	script, err := os.ReadFile(filepath.Join(home, "model"))
	check(t, err)
	reply, err := scripted.Parse(string(script))
	check(t, err)
	server, err := scripted.Start(reply)
	check(t, err)
	t.Cleanup(server.Close)
	return []string{"NESTBOX_BASE_URL=" + server.URL(), "NESTBOX_MODEL=scripted", "NESTBOX_API_KEY=sk-docs-test-key"}
}

// removeCaches removes the cache volume of each project in the home directory, which is meant to outlast a run.
func removeCaches(t *testing.T, home string) {
	projects, err := fs.Glob(os.DirFS(home), "*/.git")
	check(t, err)
	for _, project := range projects {
		containertest.RemoveCaches(t, filepath.Join(home, filepath.Dir(project)))
	}
}

// varying matches what differs from one run to the next: run ids, durations and token counts.
var varying = regexp.MustCompile(strings.Join([]string{
	`\d{8}-\d{6}-[0-9a-f]{6}`,
	`\b(\d+m)?\d+(\.\d+)? ?m?s\b`,
	`[\d.,]+k? (tokens|prompt|reply)`,
	`"(tokens|seconds)":[\d.]+`,
}, "|"))

// The width of a column depends on what varies, and an empty last column leaves spaces that editors remove.
var (
	padding        = regexp.MustCompile(`(\S)  +`)
	trailingSpaces = regexp.MustCompile(`(?m) +$`)
)

func normalize(output string) string {
	output = varying.ReplaceAllString(output, "*")
	output = trailingSpaces.ReplaceAllString(output, "")
	return padding.ReplaceAllString(output, "$1 ")
}

func matches(shown, got string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(normalize(shown)) {
		if line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*"))
		}
	}
	return regexp.MustCompile(fmt.Sprintf(`\A%s\z`, &pattern)).MatchString(normalize(got))
}

func TestOutputMatchesOnlyWhereItMayVary(t *testing.T) {
	for _, c := range []struct {
		shown, got string
		want       bool
	}{
		{"run 20260101-101112-5396eb in 1.5s\n", "run 20270202-000000-abcdef in 20ms\n", true},
		{"a\n...\nz\n", "a\nb\nc\nz\n", true},
		{"a ... z\n", "a b z\n", true},
		{"a ... z\n", "a b\nc z\n", false},
		{"1 changed\n", "2 changed\n", false},
		{"a\n", "a\nb\n", false},
		{"", "warning\n", false},
	} {
		if got := matches(c.shown, c.got); got != c.want {
			t.Errorf("matches(%q, %q) = %v", c.shown, c.got, got)
		}
	}
}
