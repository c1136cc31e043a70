package containertest_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

func TestUnfitEngineIsRefused(t *testing.T) {
	type refusal struct {
		options   container.Options
		errorText string
	}
	rootless := []refusal{{container.Options{UID: os.Getuid() + 1}, "can write files only as uid"}}
	if containertest.NoCgroup() {
		rootless = append(rootless, refusal{container.Options{UID: os.Getuid()}, "--memory off"})
	}
	for _, r := range map[string][]refusal{
		"rootless-docker": rootless, "rootless-podman": rootless,
		"podman":       {{container.Options{Runtime: "runsc"}, "runs every container with "}},
		"userns-remap": {{container.Options{}, "userns-remap"}},
	}[containertest.SettingName()] {
		box, err := backend.Open(t.Context(), r.options)
		if err == nil {
			t.Fatalf("%+v was accepted (Close: %v)", r.options, box.Close())
		}
		if !strings.Contains(err.Error(), r.errorText) {
			t.Errorf("got %q, want it to say %q", err, r.errorText)
		}
	}
}

// testMounts holds what an engine could get wrong without an error.
func (x *box) testMounts(t *testing.T) {
	needHostFiles(t)
	for _, name := range []string{"hidden", "fixed"} {
		if err := os.Mkdir(filepath.Join(x.dir, name), 0o755); err != nil {
			t.Fatal(err)
		}
		writeFile(t, filepath.Join(x.dir, name, "file"), name)
	}
	fixed := filepath.Join(x.dir, "fixed")
	if err := os.Chmod(fixed, 0o777); err != nil {
		t.Fatal(err)
	}
	mounts := append(slices.Clone(x.mounts),
		container.Mount{Kind: container.Memory, Target: x.dir + "/hidden", ReadOnly: true},
		container.Mount{Source: fixed, Target: fixed, ReadOnly: true},
	)
	script := `echo hidden/*; cat fixed/file; ` +
		`for d in hidden fixed; do touch $d/new 2>/dev/null && echo wrote $d; done; true`
	x.run(t, container.Spec{Script: script, Dir: x.dir, Mounts: mounts}).want(t, 0, "hidden/*\nfixed")
	if volumes := x.engine.volumes(t, x.options.ID); len(volumes) != 2 {
		t.Errorf("the volumes with the run's label are %v, want those of /tmp and $HOME", volumes)
	}
}

// gVisorHardening is what can be seen under gVisor, whose seccomp filter and cgroup lie outside its own kernel.
var gVisorHardening = []check{
	{`dmesg | grep -c 'Starting gVisor'`, "1"},
	{`grep '^Cap' /proc/self/status | cut -f 2 | sort -u`, "0000000000000000"},
	{`sed -n 's/^ *\([^ ]*\):.*/\1/p' /proc/net/dev`, "lo"},
}

// testGVisorLimits holds that a limit which falls on gVisor as a whole is never a clean end.
func (x *box) testGVisorLimits(t *testing.T) {
	got, err := x.try(t.Context(), container.Spec{Script: `dd if=/dev/zero of=/dev/null bs=1500M count=1`})
	if err == nil && got.ExitCode == 0 {
		t.Errorf("a command used more than its memory: %+v", got)
	}
	got, _ = x.try(t.Context(), container.Spec{Script: `for i in $(seq 600); do sleep 600 & done; echo all started`})
	if strings.Contains(got.output, "all started") {
		t.Errorf("a command had more than its processes: %+v", got)
	}
	if warnings := strings.Join(x.Info().Warnings, "\n"); !strings.Contains(warnings, "--disk") {
		t.Errorf("the disk limit is not enforced, and the warnings are %q", warnings)
	}
}
