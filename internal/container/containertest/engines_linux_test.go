package containertest_test

import (
	"os"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// TestOtherEngines runs this package's tests again in each setting. It is part of `scripts/test --suite engines`.
// By default it runs a sample of the tests. NESTBOX_TEST_ENGINES is "all" for every one, or a pattern for -run.
func TestOtherEngines(t *testing.T) {
	// A setting does not pass this variable on, so the test does not start itself again.
	if os.Getenv("NESTBOX_SUITE") != "engines" {
		t.Skip("run `scripts/test --suite engines` for the other engines")
	}
	for _, name := range []string{"non-root", "podman", "runsc", "rootless-docker", "rootless-podman", "userns-remap"} {
		t.Run(name, func(t *testing.T) {
			setting, pattern := containertest.NewSetting(t, name), os.Getenv("NESTBOX_TEST_ENGINES")
			switch {
			case name == "userns-remap":
				pattern = "TestUnfitEngineIsRefused"
			case pattern == "":
				pattern = "TestUnfitEngineIsRefused|TestSuite/./host-user/^(hardening|ordinary|mounts)$"
			case pattern == "all":
				setting.Load(t, containertest.Busybox(t), containertest.Entrypoint(t),
					containertest.Debian(t), containertest.ToolboxBase(t))
				pattern = "^Test"
			default:
				setting.Load(t, containertest.Busybox(t), containertest.Entrypoint(t))
			}
			setting.Run(t, pattern)
		})
	}
}
