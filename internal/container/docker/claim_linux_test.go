package docker

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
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

func TestCleanNamesTheVolumesOfARunWhoseStateDirectoryIsGone(t *testing.T) {
	containertest.Busybox(t)
	owner, cmd := otherProcess(t)
	run, runs := "test-"+strings.ToLower(rand.Text()[:12]), filepath.Join(t.TempDir(), "pending")
	for _, name := range []string{run + "-a", run + "-b"} {
		containertest.Docker(t, "volume", "create", "--label", labelRun+"="+run, "--label",
			labelClaimant+"="+owner.String(), "--label", labelClaim+"="+filepath.Join(runs, run, "engine"), name)
		t.Cleanup(func() { containertest.Docker(t, "volume", "rm", name) })
	}
	e, err := Connect(t.Context(), run+"-next")
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close(t.Context())
	wantWarnings := func(want int) {
		t.Helper()
		var said strings.Builder
		err := e.warnOfOrphans(t.Context(), func(text string) { said.WriteString(text) })
		if got := strings.Count(said.String(), "--filter label="+labelRun+"="+run); got != want || err != nil {
			t.Errorf("got %d warnings, want %d: %v\n%s", got, want, err, &said)
		}
	}
	wantWarnings(0)
	end(cmd)
	if _, err := e.sweep(t.Context()); err != nil {
		t.Error(err)
	}
	wantWarnings(1)
}
