package dockerhost

import (
	"context"

	"github.com/nestbox/nestbox/internal/base/stall"
)

// ConnectLocal is Connect for the engine on this machine: the chosen one if it has a socket, or else the one that is
// found without a choice.
func ConnectLocal(ctx context.Context) (*Engine, error) {
	timeout, err := stall.Timeout()
	if err != nil {
		return nil, err
	}
	t, err := resolve(configDir(), usualSockets())
	if err != nil || t.socket() == "" {
		found := firstUsable(usualSockets())
		t = target{source: found.name}
		t.Host = "unix://" + found.path
	}
	return connectTarget(ctx, t, timeout)
}
