package sandbox_test

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/nestbox/nestbox/internal/container/wiring"
	"github.com/nestbox/nestbox/sandbox"
)

func TestAServerLearnsThatItsClientHasGone(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, b backend) {
		x := openBox(t, b, sandbox.Options{Image: hostImage(t)})
		// yes ends only when a write fails.
		got := x.run(t, sandbox.Spec{
			Script: `busybox nc -l -p 7000 -e yes 2>/dev/null; echo ended`,
			Wiring: wiring.Spec{Started: func(ctx context.Context, link *wiring.Link) {
				client, conn := net.Pipe()
				go func() {
					_, _ = io.CopyN(io.Discard, client, 1<<20)
					_ = client.Close()
				}()
				for link.Connect(ctx, 7000, conn) != nil && ctx.Err() == nil {
					continue
				}
				_ = conn.Close()
			}},
		})
		got.want(t, 0, "ended\n")
	})
}
