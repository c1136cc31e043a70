package proof

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/proof/witness"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// sandbox is how a fake one answers the witness's commands.
type sandbox struct {
	report  witness.Report
	remains witness.Remains
	renames witness.Renames
	results map[string]container.Result
	errors  map[string]error
	noSmall bool
}

func soundSandbox() *sandbox {
	hit := func(l container.Limit) container.Result {
		return container.Result{ExitCode: 137, Hit: []container.Limit{l}}
	}
	return &sandbox{
		report: witness.Report{
			NoNewPrivileges: true, Seccomp: true, TmpMounts: 1, Memory: 1 << 30, PIDs: 100, CPUs: 1.5,
			CountsWrites: true, ReadOnly: map[string]bool{"/": true, "/tmp": false, protocol.LayerDir: true},
		},
		remains: witness.Remains{File: true}, renames: witness.Renames{Directories: true}, errors: map[string]error{},
		results: map[string]container.Result{
			witness.Wait: hit(container.LimitTime), witness.Allocate: hit(container.LimitMemory),
			witness.Spawn: hit(container.LimitPIDs), witness.Write: hit(container.LimitDisk),
		},
	}
}

func (s *sandbox) subject() Subject {
	runner := &containertest.Runner{Handle: func(_ context.Context, spec container.Spec) (container.Result, error) {
		var printed []byte
		switch spec.Argv[2] {
		case witness.Look:
			printed, _ = json.Marshal(s.report)
		case witness.Follow:
			printed, _ = json.Marshal(s.remains)
		case witness.Change:
			printed, _ = json.Marshal(s.renames)
		}
		if printed != nil {
			_, _ = spec.Stdout.Write(printed)
		}
		return s.results[spec.Argv[2]], s.errors[spec.Argv[2]]
	}}
	subject := Subject{Runner: runner, Limits: container.Limits{Memory: 1 << 30, PIDs: 100, CPUs: 1.5, Disk: 1 << 30}}
	if !s.noSmall {
		subject.Small = func(context.Context, container.Limits) (container.Runner, func(), error) {
			return runner, func() {}, nil
		}
	}
	return subject
}

func TestEachFaultHasItsFindingAndARemedy(t *testing.T) {
	for i, test := range []struct {
		want  string
		spoil func(*sandbox)
	}{
		{"", func(*sandbox) {}},
		{"", func(s *sandbox) { s.noSmall, s.results[witness.Allocate] = true, container.Result{} }},
		{"broken rights", func(s *sandbox) { s.report.NoNewPrivileges = false }},
		{"broken rights", func(s *sandbox) { s.report.Seccomp = false }},
		{"broken network", func(s *sandbox) { s.report.Interfaces = []string{"eth0"} }},
		{"broken mounts", func(s *sandbox) { s.report.ReadOnly[protocol.LayerDir] = false }},
		{"broken mounts", func(s *sandbox) { delete(s.report.ReadOnly, "/tmp") }},
		{"broken mounts", func(s *sandbox) { s.errors[witness.Look] = container.MountError("wrong; mend it") }},
		{"broken tmp", func(s *sandbox) { s.report.TmpMounts = 2 }},
		{"broken leftovers", func(s *sandbox) { s.remains.Process = true }},
		{"broken timeout", func(s *sandbox) { delete(s.results, witness.Wait) }},
		{"broken memory", func(s *sandbox) { delete(s.results, witness.Allocate) }},
		{"broken cpus", func(s *sandbox) { s.report.CPUs = 2 }},
		{"broken disk", func(s *sandbox) { delete(s.results, witness.Write) }},
		{"broken disk", func(s *sandbox) { s.noSmall, s.report.CountsWrites = true, false }},
		{"doubtful memory", func(s *sandbox) { s.report.Swap, s.results[witness.Allocate] = true, container.Result{} }},
		{"doubtful pids", func(s *sandbox) { s.results[witness.Spawn] = container.Result{ExitCode: 2} }},
		{"doubtful cpus", func(s *sandbox) { s.report.CPUs = 0 }},
		{"doubtful limits", func(s *sandbox) { s.report.GVisor, s.report.Seccomp = true, false }},
		{"doubtful overlays", func(s *sandbox) { s.errors[witness.Change] = errors.New("invalid argument") }},
		{"doubtful overlays", func(s *sandbox) { s.renames.Directories = false }},
	} {
		s := soundSandbox()
		test.spoil(s)
		var got []string
		for _, f := range All(t.Context(), s.subject()) {
			if f.Verdict == Kept {
				continue
			}
			got = append(got, fmt.Sprint([]string{Broken: "broken", Doubtful: "doubtful"}[f.Verdict], " ", f.Name))
			if !strings.Contains(f.Text, "; ") {
				t.Errorf("case %d has no remedy: %s", i, f.Text)
			}
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("case %d: got %q, want %q", i, got, test.want)
		}
	}
}
