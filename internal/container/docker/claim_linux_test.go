package docker

import (
	"os"
	"path/filepath"
	"testing"
)

func TestADeadRunsVolumeIsAbandonedOnlyWithoutAClaim(t *testing.T) {
	owner, cmd := otherProcess(t)
	runs := t.TempDir()
	held, empty := filepath.Join(runs, "held", "claim"), filepath.Join(runs, "empty", "claim")
	for _, dir := range []string{filepath.Join(held, "record"), empty} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, dead := range []bool{false, true} {
		for claim, unclaimed := range map[string]bool{
			held: false, empty: true, runs + "/removed/claim": true, runs + "/unmounted/run/claim": false,
		} {
			got := abandoned(map[string]string{labelClaimant: owner.String(), labelClaim: claim})
			if got != (dead && unclaimed) {
				t.Errorf("with the claim %s and dead %v, abandoned is %v", claim, dead, got)
			}
		}
		end(cmd)
	}
}
