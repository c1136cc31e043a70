// Package takeover turns a process that was started as PID 1 of a container into the guest, before main runs. Import it
// for that effect.
//
// Go initialises a package as soon as its imports are done and no package that sorts before it is ready. The guest
// imports no net/http, which comes late, so the libraries that do import it never start in a guest: the clients of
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
