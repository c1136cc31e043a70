package run

import (
	"slices"

	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/policy/egress/inject"
)

// Proxies are the egress proxies of a run.
type Proxies struct {
	// online remembers the hosts that the user has approved. offline refuses all, for confined commands.
	online, offline *egress.Proxy
	credentials     *egress.Credentials
}

// NewProxies returns the proxies of a run with those rights. vault holds their credentials, and may be nil without any.
func NewProxies(rights policy.Permissions, vault *inject.Vault) (proxies Proxies, err error) {
	var bindings []egress.Binding
	for _, text := range rights.Credentials {
		binding, err := egress.ParseBinding(text)
		if err != nil {
			return proxies, err
		}
		bindings = append(bindings, binding)
	}
	if vault == nil {
		vault = new(inject.Vault)
	}
	proxies.credentials = egress.NewCredentials(bindings, vault)
	if proxies.online, err = proxies.enforcing(rights.Network); err == nil {
		proxies.offline, err = proxies.enforcing(policy.Network{})
	}
	return proxies, err
}

func (p Proxies) enforcing(network policy.Network) (*egress.Proxy, error) {
	proxy, err := network.Proxy()
	if err != nil {
		return nil, err
	}
	return proxy.With(p.credentials), nil
}

// Warnings names each credential that neither the run's network nor the rules of its set-up let commands use.
func (p Proxies) Warnings(network policy.Network, setupHosts []string) []string {
	network.Allow = slices.Concat(network.Allow, setupHosts)
	either, err := p.enforcing(network)
	if err != nil {
		return nil
	}
	return either.Warnings()
}

// narrowed returns the proxy of an agent whose parent has chosen its network.
func (p Proxies) narrowed(a *Agent) *egress.Proxy {
	if a.proxy == nil {
		var err error
		if a.proxy, err = p.enforcing(a.Rights.Network); err != nil {
			// Rules that make no proxy allow nothing.
			a.proxy = p.offline
		}
	}
	return a.proxy
}
