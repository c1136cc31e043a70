package acp

import (
	"fmt"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/internal/app/mcpclient"
	"github.com/nestbox/nestbox/orchestrator"
)

// addServers gives a run the editor's MCP servers. One that cannot be used costs a warning, and not the session.
func addServers(options *orchestrator.Options, servers []sdk.McpServer) (warnings []string) {
	for _, given := range servers {
		var server mcpclient.Server
		switch {
		case given.Stdio != nil:
			server = mcpclient.Server{Name: given.Stdio.Name, Command: given.Stdio.Command, Args: given.Stdio.Args}
			for _, variable := range given.Stdio.Env {
				server.Env = append(server.Env, variable.Name+"="+variable.Value)
			}
		case given.Http != nil:
			server = mcpclient.Server{Name: given.Http.Name, URL: given.Http.Url, Headers: map[string]string{}}
			for _, header := range given.Http.Headers {
				server.Headers[header.Name] = header.Value
			}
		default:
			warnings = append(warnings, "an MCP server of the editor's is left out, as it uses neither stdio nor HTTP")
			continue
		}
		if err := mcpclient.Add(options, server); err != nil {
			warnings = append(warnings, fmt.Sprintf("the editor's MCP server %q is left out: %v", server.Name, err))
		}
	}
	return warnings
}
