package guest

import (
	"slices"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// awaitExec answers the host's questions until the command comes.
func (g *guest) awaitExec(spec *protocol.Exec) error {
	for {
		frame, err := g.control.Next(protocol.KindExec, protocol.KindLookUp, protocol.KindTrust)
		if err != nil {
			return err
		}
		if frame.Kind == protocol.KindExec {
			return frame.Decode(spec)
		}
		var trust protocol.Trust
		if frame.Decode(&trust) == nil {
			// The command's own Trust meets any failure again, and reports it.
			_ = g.trust.update(&trust, "/")
			continue
		}
		var asked protocol.LookUp
		if err := frame.Decode(&asked); err != nil {
			return err
		}
		found := slices.DeleteFunc(asked.Names, func(name string) bool {
			_, err := lookPath(name, string(asked.Path), "/")
			return err != nil
		})
		if err := g.control.Send(protocol.LookUp{Names: found}); err != nil {
			return err
		}
	}
}
