// Package proof tests the sandbox's promises from inside containers, and takes nothing from what the engine says of
// itself. It works on any container.Runner, changes none of the caller's files, and dials nothing.
package proof

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/proof/witness"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Subject is a sandbox to test.
type Subject struct {
	Runner container.Runner
	// Limits are the Runner's, as in container.Info, but with CPUs 0 unless the user has set it.
	Limits container.Limits
	// Mounts are checked besides the proofs' own. They may be nil.
	Mounts []container.Mount
	// Small opens the same sandbox with limits that are quick and harmless to exceed. If it is nil, the limits are only
	// read from the container's cgroup.
	Small func(context.Context, container.Limits) (runner container.Runner, closeIt func(), err error)
	// NoOverlays leaves out the test of overlays.
	NoOverlays bool
}

// Verdict says whether a promise holds. The zero value fails.
type Verdict int

// The verdicts.
const (
	Broken Verdict = iota
	// Doubtful is a promise that could not be proven, or that is kept in a worse way.
	Doubtful
	Kept
)

// Finding is the outcome of one proof.
type Finding struct {
	// Name is one word of at most nine letters.
	Name    string
	Verdict Verdict
	// Text says what was seen and, unless the promise is kept, what to do.
	Text string
}

func kept(name, text string) Finding     { return Finding{name, Kept, text} }
func doubtful(name, text string) Finding { return Finding{name, Doubtful, text} }
func broken(name, text string) Finding   { return Finding{name, Broken, text} }

// tryAnother is the remedy where the fault is the engine's own.
const tryAnother = "; update the engine, or use another engine or --runtime"

// All runs every proof, several at once, and returns the findings in a fixed order. Call it once for a Runner.
func All(ctx context.Context, s Subject) []Finding {
	report, findings := isolation(ctx, s)
	if report == nil {
		return findings
	}
	proofs := []func() []Finding{
		func() []Finding { return remains(ctx, s.Runner, *report) },
		func() []Finding { return []Finding{timeout(ctx, s.Runner)} },
		func() []Finding { return limits(ctx, s, *report) },
	}
	if !s.NoOverlays {
		proofs = append(proofs, func() []Finding { return []Finding{overlays(ctx, s.Runner)} })
	}
	return append(findings, together(proofs...)...)
}

// Isolated reports whether signals, rights, network and mounts are as promised, which takes one container.
func Isolated(ctx context.Context, runner container.Runner) bool {
	_, findings := isolation(ctx, Subject{Runner: runner})
	return !slices.ContainsFunc(findings, func(f Finding) bool { return f.Verdict != Kept })
}

func together(proofs ...func() []Finding) []Finding {
	found := make([][]Finding, len(proofs))
	var running sync.WaitGroup
	for i, proof := range proofs {
		running.Go(func() { found[i] = proof() })
	}
	running.Wait()
	return slices.Concat(found...)
}

// witnessSpec returns the command that runs the witness.
func witnessSpec(mounts []container.Mount, args ...string) container.Spec {
	return container.Spec{
		Argv: append([]string{protocol.GuestPath, protocol.ModeProof}, args...), Mounts: mounts, Timeout: time.Minute,
	}
}

// run fails unless the witness succeeds, and returns what it has printed.
func run(ctx context.Context, runner container.Runner, spec container.Spec) (string, error) {
	stdout, stderr := truncate.New(1<<20), truncate.New(300)
	spec.Stdout, spec.Stderr = stdout, stderr
	result, err := runner.Run(ctx, spec)
	if err == nil && (result.ExitCode != 0 || result.Abandoned) {
		err = fmt.Errorf("a test command ended with code %d (%s)", result.ExitCode, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), err
}

func ask[T witness.Report | witness.Remains | witness.Renames](
	ctx context.Context, runner container.Runner, spec container.Spec,
) (answer T, err error) {
	printed, err := run(ctx, runner, spec)
	if err == nil {
		err = json.Unmarshal([]byte(printed), &answer)
	}
	return answer, err
}
