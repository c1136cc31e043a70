package containertest_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// On newer Docker engines the later containers share a shim, which an anchor holds.
func TestALongRunSurvivesTheLossOfItsIdleContainers(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		const alone = `test ! -e /dev/shm/mark && touch /dev/shm/mark && echo $PPID`
		for range 11 {
			x.sh(t, alone).want(t, 0, "1\n")
		}
		x.warm(t, x.mounts)
		last := x.sh(t, alone).Container
		var left []string
		eventually(t, "the used containers are gone", func() bool {
			left = x.engine.containers(t, x.options.ID)
			return len(left) <= 1 && !strings.Contains(fmt.Sprint(left), last)
		})
		for _, id := range left {
			x.engine.kill(t, x.options.ID, id)
		}
		x.sh(t, alone).want(t, 0, "1\n")
	})
}

// A waiting guest writes the certificates of the command before, which its own command may not have.
func TestACommandTrustsOnlyItsOwnCAs(t *testing.T) {
	onBusybox(t, func(t *testing.T, x *box) {
		for _, name := range []string{"first", "first", "second", ""} {
			// These are the two names in base64.
			spec := container.Spec{Script: "grep -sx -e Zmlyc3Q= -e c2Vjb25k " + protocol.TrustBundle + "; true"}
			var want string
			if name != "" {
				spec.CAs = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(name)}))
				want = base64.StdEncoding.EncodeToString([]byte(name)) + "\n"
			}
			x.warm(t, x.mounts)
			x.run(t, spec).want(t, 0, want)
		}
	})
}
