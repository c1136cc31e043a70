package run

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/gateway"
)

// Gateway is how a run serves its model to the commands that may call it themselves.
type Gateway struct {
	// Client is nil if the run has no model that can be served.
	Client *model.Client
	// Allowed is as in gateway.Options.
	Allowed []string
	// Programs holds shell scripts by name. They come first on such a command's PATH.
	Programs map[string]string
}

// Check returns an error if the run cannot serve its model.
func (g Gateway) Check() error {
	if g.Client == nil {
		return WithKind(ErrOptions, errors.New("the model gateway needs a run whose model is from NewModel"))
	}
	return nil
}

// AddGateway serves the model on a command's localhost, at the agent's cost. The Gateway must have passed its Check.
func (s *Supervisor) AddGateway(a *Agent, c *Command) *Relay {
	relay := &Relay{Agent: a, Client: s.Gateway.Client, Meter: s.Meter, Life: s.Life}
	server := gateway.New(gateway.Options{
		Client: relay.Client, Upstream: relay, Redactor: s.Redactor, Allowed: s.Gateway.Allowed,
	})
	c.Spec.Env, c.Ports = server.Env(), map[uint16]PortHandler{gateway.Port: server.ServeConn}
	c.programs = s.Gateway.Programs
	return relay
}

// withPrograms returns a command that first writes the scripts into its /tmp and puts them on its PATH. They travel in
// environment variables, since a remote engine can mount nothing.
func withPrograms(spec container.Spec, programs map[string]string) container.Spec {
	if len(programs) == 0 {
		return spec
	}
	steps := []string{"nestbox_bin=$(mktemp -d)"}
	for i, name := range slices.Sorted(maps.Keys(programs)) {
		variable, file := fmt.Sprint("NESTBOX_PROGRAM_", i), `"$nestbox_bin"/`+quoteArgv([]string{name})
		spec.Env = append(spec.Env, variable+"="+programs[name])
		steps = append(steps, fmt.Sprintf(`printf %%s "${%s:?}" >%s && chmod +x %[2]s && unset %[1]s`, variable, file))
	}
	// It is one line, so that a script's errors keep their line numbers.
	prelude := strings.Join(steps, " && ") + ` && PATH=$nestbox_bin:$PATH || exit 125; `
	if spec.Argv == nil {
		spec.Script = prelude + spec.Script
	} else {
		spec.Argv = append([]string{"sh", "-c", prelude + `exec "$@"`, "sh"}, spec.Argv...)
	}
	return spec
}
