package containertest_test

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
)

func TestAServerLearnsThatItsClientHasGone(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, b engine) {
		x := openBox(t, b, container.Options{Image: hostImage(t)})
		// yes ends only when a write fails.
		got := x.run(t, container.Spec{
			Script: `busybox nc -l -p 7000 -e yes 2>/dev/null; echo ended`,
			Started: func(ctx context.Context, link container.Link) {
				client, conn := net.Pipe()
				go func() {
					_, _ = io.CopyN(io.Discard, client, 1<<20)
					_ = client.Close()
				}()
				for link.Connect(ctx, 7000, conn) != nil && ctx.Err() == nil {
					continue
				}
				_ = conn.Close()
			},
		})
		got.want(t, 0, "ended\n")
	})
}
