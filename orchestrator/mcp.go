package orchestrator

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/mcp"
)

// MCPServer is a server that commands use through the shell command `mcp`. This package links no MCP library, so the
// caller brings the client, in Connect.
type MCPServer struct {
	// Description tells the model what the server is for.
	Name, Description string
	// Command, if set, runs in the sandbox when the server is first used, with the NAME=VALUE entries of Env. Without
	// one the server is remote.
	Command, Env []string
	// Connect opens a session. For a local server it is given stdio. For a remote one it is given a transport that
	// holds each request to the network policy of the command that it serves, which it knows by the request's context.
	Connect func(ctx context.Context, stdio io.ReadWriteCloser, transport http.RoundTripper) (MCPSession, error)
}

// MCPSession is a session with a server, and must be safe for concurrent use. Its JSON is the protocol's own.
type MCPSession = interface {
	// Tools returns the list of all tools.
	Tools(ctx context.Context) (json.RawMessage, error)
	// Call returns the result of a call, also if the tool has failed.
	Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error)
	// Wait returns when the session has ended, for whatever reason.
	Wait() error
	Close() error
}

// planServers checks the services and the MCP servers. They are not in the journal, so a run that starts from another
// has those of its own Options.
func (p *plan) planServers(options Options) (err error) {
	if p.services, err = options.services(); err != nil {
		return err
	}
	var servers []mcp.Server
	for _, server := range options.MCPServers {
		servers = append(servers, mcp.Server(server))
	}
	if p.from.resumed != nil {
		// A server can act with the user's token, so to add one loosens the policy.
		servers = slices.DeleteFunc(servers, func(server mcp.Server) bool {
			added := !slices.Contains(p.from.resumed.Start.Policy.MCPServers, server.Name)
			if added {
				p.warnings = append(p.warnings, "the resumed run did not have the MCP server "+server.Name+
					", so it is left out; a new run can use it")
			}
			return added
		})
	}
	if p.mcp, err = mcp.New(servers); err != nil {
		return err
	}
	if from := cmp.Or(p.from.resumed, p.from.replayed); from != nil {
		then, now := from.Start.Policy, p.withServers(journal.Policy{})
		p.warnOfMissing("service", then.Services, now.Services)
		p.warnOfMissing("MCP server", then.MCPServers, now.MCPServers)
	}
	return nil
}

func (p *plan) warnOfMissing(kind string, then, now []string) {
	for _, name := range then {
		if !slices.Contains(now, name) {
			p.warnings = append(p.warnings,
				"the recorded run had the "+kind+" "+name+", which your settings no longer list")
		}
	}
}

// withServers adds the names of the services and the MCP servers to the record of a policy.
func (p *plan) withServers(record journal.Policy) journal.Policy {
	for _, d := range p.services {
		record.Services = append(record.Services, d.Name)
	}
	for _, server := range p.mcp.Servers() {
		record.MCPServers = append(record.MCPServers, server.Name)
	}
	return record
}
