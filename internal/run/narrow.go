package run

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// narrowNetwork returns the caller's rights with the network that it asks for its subagent, which is never more.
func narrowNetwork(rights policy.Permissions, spawn rpc.Spawn) (policy.Permissions, error) {
	switch {
	case !spawn.NoNetwork && len(spawn.AllowHosts) == 0:
		return rights, nil
	case spawn.NoNetwork && len(spawn.AllowHosts) > 0:
		return rights, errors.New("give --no-network or --allow-host, not both")
	}
	wanted := rights
	wanted.Network, wanted.FinalNetwork = policy.Network{Allow: spawn.AllowHosts}, true
	if _, err := wanted.Network.Proxy(); err != nil {
		return rights, fmt.Errorf("--allow-host: %w", err)
	}
	narrowed, dropped := policy.Intersect(wanted, rights)
	if len(dropped) > 0 {
		return rights, fmt.Errorf(
			"%s is more than your own rules allow, and a subagent can only have less; leave it out",
			strings.Join(dropped, ", "))
	}
	return narrowed, nil
}
