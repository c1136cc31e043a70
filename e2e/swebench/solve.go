package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
)

const task = "Resolve the issue below by changing the source of this repository. Its dependencies are installed, and " +
	"nobody can answer questions. Other tests than the present ones will judge your change. Leave no scratch files."

// errNoReply marks an attempt that failed before the model said anything.
var errNoReply = errors.New("the model never replied")

// solver runs nestbox on one instance at a time. It is safe for concurrent use.
type solver struct {
	program string
	// flags are the user's, for `nestbox run`.
	flags   []string
	results results
}

// solve starts from the instance's image, whatever an earlier attempt did, and stores the prediction.
func (s solver) solve(ctx context.Context, in instance) (prediction, error) {
	if ctx.Err() != nil {
		return prediction{}, ctx.Err()
	}
	bed := testbed{dir: filepath.Join(s.results.dirOf(in.ID), "work")}
	if err := errors.Join(bed.remove(ctx), os.MkdirAll(bed.dir, 0o700)); err != nil {
		return prediction{}, err
	}
	defer func() {
		if err := bed.remove(ctx); err != nil {
			log.Printf("%s: cleaning up: %v", in.ID, err)
		}
	}()
	env, err := bed.create(ctx, in.image())
	if err != nil {
		return prediction{}, err
	}
	outcome, err := s.runAgent(ctx, in, bed, env)
	if err != nil {
		return prediction{}, err
	}
	patch, err := output(s.nestbox(ctx, bed, "diff", "--no-ignored"))
	if err != nil {
		return prediction{}, err
	}
	if !utf8.ValidString(patch) {
		log.Printf("%s: the patch is not UTF-8, which JSON cannot hold, so it may not apply", in.ID)
	}
	p := prediction{ID: in.ID, Model: outcome.model, Patch: patch, Status: outcome.end.Status}
	p.Usage, p.Attempts = s.results.spent(in.ID)
	return p, s.results.store(p)
}

// runAgent returns an error unless the agent had its chance: it answered, gave up or ran out of its budget.
func (s solver) runAgent(ctx context.Context, in instance, bed testbed, env []string) (attempt, error) {
	events, err := os.Create(s.results.nextJournal(in.ID))
	if err != nil {
		return attempt{}, err
	}
	defer events.Close()
	// Nobody is there to approve a command, and the keys in a public repository are its tests' fixtures.
	args := []string{"--json", "--image", bed.name(), "--approve", "high", "--unmask", "**"}
	for _, entry := range env {
		args = append(args, "--env", entry)
	}
	command := s.nestbox(ctx, bed, "run", append(append(args, s.flags...), task)...)
	var stderr strings.Builder
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(in.Problem), events, &stderr
	// A nestbox that outlives this program keeps the next one out of its directory.
	command.ExtraFiles = []*os.File{s.results.lock}
	err = command.Run()

	const usageCode = 2
	a, message := readAttempt(events.Name()), strings.TrimSpace(stderr.String())
	switch {
	case command.ProcessState == nil || command.ProcessState.ExitCode() == usageCode:
		return a, fmt.Errorf("%w: %s: %s", errUsage, in.ID, cmp.Or(message, fmt.Sprint(err)))
	case a.end == nil:
		return a, fmt.Errorf("nestbox ended early (%w): %s", err, message)
	case a.end.Status == journal.StatusFailed && a.usage.TotalTokens == 0:
		return a, fmt.Errorf("%w: %s", errNoReply, a.end.Error)
	case a.end.Status == journal.StatusFailed && !strings.HasPrefix(a.end.Error, run.ErrGaveUp.Error()),
		a.end.Status == journal.StatusSandbox, a.end.Status == journal.StatusInterrupted:
		return a, errors.New(a.end.Error)
	}
	return a, nil
}

func (s solver) nestbox(ctx context.Context, bed testbed, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, s.program, append([]string{name, "-C", bed.workspace()}, args...)...)
	command.Env = append(os.Environ(), "NESTBOX_STATE_DIR="+bed.state())
	// In a group of its own it gets one interrupt, ours. A second one would cut its clean-up short.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	return command
}
