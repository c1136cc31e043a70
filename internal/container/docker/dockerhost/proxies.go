package dockerhost

import (
	"maps"

	"github.com/docker/cli/cli/config"
)

// BuildProxies returns the build arguments that `docker build` takes from the "proxies" of its configuration.
func (e *Engine) BuildProxies() map[string]*string {
	args := map[string]*string{}
	if cfg, err := config.Load(e.configDir); err == nil {
		maps.Copy(args, cfg.ParseProxyConfig(e.Host, nil))
	}
	return args
}
