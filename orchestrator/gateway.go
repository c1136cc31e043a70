package orchestrator

import (
	"fmt"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/model/gateway"
	"github.com/nestbox/nestbox/internal/run"
)

// Gateway configures the model gateway, for the commands and maps that have ModelGateway set.
type Gateway struct {
	// Allow names the fields and types of a request that are passed on although nestbox does not know them. None can
	// be one that makes the provider fetch or run something.
	Allow []string
	// Programs come first on the PATH of those commands.
	Programs []Program
}

// Program is a script that commands can run by its name, such as one that starts an agent with its settings.
type Program struct {
	// Script starts with its #! line.
	Name, Script string
	// Needs are files and directories of the host. They are mounted read-only at their own paths, unless the engine
	// cannot see them.
	Needs []string
}

func (g Gateway) check() error {
	for _, name := range g.Allow {
		if err := gateway.CheckAllowed(name); err != nil {
			return fmt.Errorf("--gateway-allow %q: %w", name, err)
		}
	}
	for _, program := range g.Programs {
		if !filepath.IsLocal(program.Name) || filepath.Base(program.Name) != program.Name {
			return fmt.Errorf("%q is no name for a program; give one without a directory", program.Name)
		}
	}
	return nil
}

func (g Gateway) needs() (paths []string) {
	for _, program := range g.Programs {
		paths = append(paths, program.Needs...)
	}
	return paths
}

func (o Options) gateway() run.Gateway {
	g := run.Gateway{Allowed: o.Gateway.Allow, Programs: map[string]string{}}
	if own, ok := o.Model.(*clientModel); ok {
		g.Client = own.client
	}
	for _, program := range o.Gateway.Programs {
		g.Programs[program.Name] = program.Script
	}
	return g
}
