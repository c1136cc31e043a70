package containertest_test

import (
	"os"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// TestOtherEngines runs this package's tests again in each setting: a slice of them, or with
// NESTBOX_TEST_ENGINES=all every one, or those that this variable matches.
func TestOtherEngines(t *testing.T) {
	if containertest.SettingName() != "" {
		t.Skip("this is already another setting")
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
				setting.Load(t, containertest.Busybox(t), containertest.Entrypoint(t), containertest.Debian(t), containertest.ToolboxBase(t))
				pattern = "^Test"
			default:
				setting.Load(t, containertest.Busybox(t), containertest.Entrypoint(t))
			}
			setting.Run(t, pattern)
		})
	}
}
