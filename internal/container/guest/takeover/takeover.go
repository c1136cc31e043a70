// Package takeover turns a process that was started as PID 1 of a container into the guest, before main runs. Import it
// for that effect.
//
// Go initialises a package as soon as its imports are done and no package that sorts before it is ready. The last that
// the guest needs is net, so the libraries that are built on net never start in a guest: TLS, HTTP, and the clients of
// Docker, Kubernetes, MCP and the models.
package takeover

import (
	"fmt"
	"os"

	"github.com/nestbox/nestbox/internal/container/guest"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

func init() {
	if len(os.Args) != 2 || os.Args[1] != protocol.ModeGuest {
		return
	}
	if err := guest.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "nestbox:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
