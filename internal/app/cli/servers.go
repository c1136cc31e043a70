package cli

import (
	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/mcpclient"
	"github.com/nestbox/nestbox/orchestrator"
)

// addServers gives a run the services and the MCP servers of the settings.
func addServers(options *orchestrator.Options, cfg *config.Config) error {
	for _, d := range cfg.Services {
		options.Services = append(options.Services, orchestrator.Service(d))
	}
	options.Secrets.Values = append(options.Secrets.Values, cfg.ServiceSecrets...)
	var servers []mcpclient.Server
	hasRemote := false
	for _, server := range cfg.MCPServers {
		servers, hasRemote = append(servers, mcpclient.Server(server)), hasRemote || server.URL != ""
	}
	if hasRemote && cfg.File != "" {
		// The file may hold a token, and lie in the workspace.
		options.Secrets.Files = append(options.Secrets.Files, cfg.File)
	}
	if err := mcpclient.Add(options, servers...); err != nil {
		return usageError(err)
	}
	return nil
}
