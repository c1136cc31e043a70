package docker

import (
	"errors"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
)

func TestCheckEngine(t *testing.T) {
	type (
		info  = description
		setup = container.Setup
	)
	for _, test := range []struct {
		name             string
		change           func(*info, *setup)
		problem, warning string
		// limit is set for a container.LimitError.
		limit bool
	}{
		{name: "a good engine", change: func(*info, *setup) {}},
		{name: "Windows", change: func(i *info, _ *setup) { i.OS = "windows" }, problem: "Linux containers"},
		{
			name: "too many CPUs", change: func(_ *info, s *setup) { s.CPUs = 2.5 },
			problem: "the engine has 2", limit: true,
		},
		{name: "unknown runtime", change: func(_ *info, s *setup) { s.Runtime = "kata" }, problem: "one of: runc"},
		{
			name: "gVisor", change: func(i *info, s *setup) { i.Runtimes[0], s.Runtime = "runsc", "runsc" },
			warning: "--disk is not enforced",
		},
		{
			name: "gVisor by default", change: func(i *info, s *setup) { i.DefaultRuntime, s.Runtime = "runsc", "" },
			warning: "--disk",
		},
		{name: "Podman's runtime", change: func(i *info, _ *setup) { i.Podman, i.DefaultRuntime = true, "runc" }},
		{
			name: "another on Podman", change: func(i *info, _ *setup) { i.Podman, i.DefaultRuntime = true, "crun" },
			problem: "containers.conf",
		},
		{
			name: "userns-remap", change: func(i *info, _ *setup) { i.Security = append(i.Security, "name=userns") },
			problem: "userns-remap",
		},
		{
			name: "no memory limit", change: func(i *info, _ *setup) { i.LimitsMemory = false },
			problem: "--memory off", limit: true,
		},
		{
			name: "no CPU limit", change: func(i *info, _ *setup) { i.LimitsCPU = false },
			problem: "--cpus off", limit: true,
		},
		{name: "no CPU limit, and none set", change: func(i *info, s *setup) {
			i.LimitsCPU, s.CPUs = false, container.AllCPUs
		}},
		{
			name: "no pids limit", change: func(i *info, _ *setup) { i.LimitsPIDs = false },
			problem: "--pids off", limit: true,
		},
		{name: "no seccomp", change: func(i *info, _ *setup) { i.Security = nil }, problem: "seccomp", limit: true},
		{
			name: "unconfined", change: func(i *info, _ *setup) { i.Security[0] = "name=seccomp,profile=unconfined" },
			problem: "seccomp", limit: true,
		},
		{name: "no swap limit", change: func(i *info, _ *setup) { i.LimitsSwap = false }, warning: "cannot limit swap"},
		{name: "limits turned off", change: func(i *info, s *setup) {
			i.LimitsMemory, i.LimitsSwap, i.LimitsCPU, i.LimitsPIDs, *s = false, false, false, false, setup{}
		}},
	} {
		i := info{
			OS: "linux", CPUs: 2, LimitsMemory: true, LimitsSwap: true, LimitsCPU: true, LimitsPIDs: true,
			Security: []string{"name=seccomp,profile=builtin"}, Runtimes: []string{"runc"},
		}
		s := setup{Memory: 1 << 30, CPUs: 2, PIDs: 100, Runtime: "runc"}
		test.change(&i, &s)
		warnings, err := i.warnings(s), i.check(s)
		problem := ""
		if err != nil {
			problem = err.Error()
		}
		_, limit := errors.AsType[container.LimitError](err)
		if !says(problem, test.problem) || !says(strings.Join(warnings, ""), test.warning) || limit != test.limit {
			t.Errorf("%s: got %q and %#v", test.name, warnings, err)
		}
	}
}

func TestAllCPUsNeedNoController(t *testing.T) {
	for _, test := range []struct {
		delegated    bool
		wanted, want float64
	}{{true, container.AllCPUs, 4}, {false, container.AllCPUs, 0}, {true, 1.5, 1.5}, {true, 0, 0}} {
		if got := (description{CPUs: 4, LimitsCPU: test.delegated}).cpuLimit(test.wanted); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

// says reports whether text holds part, and is empty if part is.
func says(text, part string) bool {
	return strings.Contains(text, part) && (text == "") == (part == "")
}
