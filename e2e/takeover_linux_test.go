package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Every container pays for the packages that are initialised before the guest takes the process over.
func TestTheGuestStartsBeforeTheHostsLibraries(t *testing.T) {
	t.Parallel()
	trace := func(arg string) string {
		cmd := exec.CommandContext(t.Context(), built(t, plainBuild), arg)
		cmd.Env = []string{"GODEBUG=inittrace=1"}
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	host, guest := trace("--version"), trace(protocol.ModeGuest)
	if !strings.Contains(guest, "the guest runs only as PID 1") {
		t.Fatalf("the guest has not run:\n%s", guest)
	}
	for _, name := range []string{
		"crypto/x509", "net/http", "github.com/docker/docker/client", "github.com/urfave/cli/v2",
		"k8s.io/client-go/rest",
	} {
		if line := "init " + name + " @"; !strings.Contains(host, line) || strings.Contains(guest, line) {
			t.Errorf("%s must be initialised on the host alone, but the guest's trace is:\n%s", name, guest)
		}
	}
}
