package containertest

import (
	"os"
	"time"
)

// builtVariable names a directory that has the guest, and takes the cache's place. scripts/on-engine sets it for tests
// that run away from the checkout, as it does the other variables of this file.
const builtVariable = "NESTBOX_TEST_BUILT"

// SettingName returns the name of the set-up that these tests run on, or "" for the machine's own engine.
func SettingName() string { return os.Getenv("NESTBOX_TEST_SETTING") }

// NoCgroup reports a rootless engine to which no cgroup is delegated, so that it has no memory, CPU or process limit.
func NoCgroup() bool { return os.Getenv("NESTBOX_TEST_NO_CGROUP") != "" }

// Stretch returns a time-out that is as ample on an emulated processor as the given one is on a real one.
func Stretch(timeout time.Duration) time.Duration {
	if os.Getenv("NESTBOX_TEST_SLOW") != "" {
		return 10 * timeout
	}
	return timeout
}
