package egress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/policy/egress/inject"
)

// Credentials are what all proxies of a run share: the values, the hosts that each is bound to, and the certificate
// authority with which they end TLS.
type Credentials struct {
	bindings  []Binding
	vault     *inject.Vault
	authority inject.Authority
}

// NewCredentials takes a vault that holds the credential of each binding.
func NewCredentials(bindings []Binding, vault *inject.Vault) *Credentials {
	return &Credentials{bindings: bindings, vault: vault}
}

// With returns a proxy with p's policy and approvals that also uses the credentials.
func (p *Proxy) With(credentials *Credentials) *Proxy {
	with := *p
	with.credentials = credentials
	return &with
}

// CA returns the certificate that commands must trust, as PEM. It is "" if the proxy ends TLS for no host.
func (p *Proxy) CA() string {
	if len(p.credentials.bindings) == 0 && !p.config.Policy.inspectsAny() {
		return ""
	}
	// An authority that cannot be made issues nothing either, and that failure is reported.
	certificate, _ := p.credentials.authority.PEM()
	return certificate
}

// Warnings names each credential that no rule lets commands use.
func (p *Proxy) Warnings() (warnings []string) {
	for _, b := range p.credentials.bindings {
		usable := func(other Binding) bool { return other.Name == b.Name && other.reachableUnder(p.config.Policy) }
		named := func(warning string) bool { return strings.HasPrefix(warning, "the credential "+b.Name+" ") }
		if slices.ContainsFunc(p.credentials.bindings, usable) || slices.ContainsFunc(warnings, named) {
			continue
		}
		first := b.hosts[0]
		problem := "no rule allows that host; add " + flagFor(first.sample())
		if denied := p.config.Policy.denial(first.sample()); denied != nil {
			problem = denied.reason
		} else if first.wildcard {
			problem = "no rule allows those hosts; add " + first.flag()
		}
		warnings = append(warnings, fmt.Sprintf("the credential %s is bound to %s, but %s", b.Name, first, problem))
	}
	return warnings
}

// boundTo returns the names of the credentials that t may be sent.
func (c *Credentials) boundTo(t target) (names []string) {
	for _, b := range c.bindings {
		if b.covers(t) {
			names = append(names, b.Name)
		}
	}
	return names
}

// knownTo reports whether the server at t may have been sent a value, and so could send it back.
func (c *Credentials) knownTo(t target) bool {
	return slices.ContainsFunc(c.bindings, func(b Binding) bool { return b.sharesHost(t) })
}

// Env returns the environment variables that hold the placeholders, and those that make git use them.
func (c *Credentials) Env() []string {
	var env, git, gitHosts []string
	for _, b := range c.bindings {
		placeholder := c.vault.Placeholder(b.Name)
		if entry := b.Name + "=" + placeholder; !slices.Contains(env, entry) {
			env = append(env, entry)
		}
		for _, r := range b.hosts {
			if !slices.Contains(gitHosts, r.String()) {
				git, gitHosts = append(git, gitSettings(r, placeholder)...), append(gitHosts, r.String())
			}
		}
	}
	if len(git) > 0 {
		// Unlike GIT_CONFIG_COUNT, this works in every version of git, and users leave it alone.
		env = append(env, "GIT_CONFIG_PARAMETERS='"+strings.Join(git, "' '")+"'")
	}
	return env
}

// gitSettings have git answer a server that asks for a password with the placeholder, and reach that server's SSH
// remotes over HTTPS, since no container has the user's SSH keys. They hold no quote.
func gitSettings(r Rule, placeholder string) []string {
	user, password, isPair := strings.Cut(placeholder, ":")
	if !isPair {
		// GitHub wants this name with an app's token. Other servers take any name with a token.
		user, password = "x-access-token", placeholder
	}
	site := r.String()
	if r.port == 0 && r.prefix.Addr().Is6() {
		site = "[" + site + "]"
	}
	urls := []string{"https://" + site}
	if r.name == HostLoopback {
		urls = append(urls, "http://"+site)
	}
	var settings []string
	for _, url := range urls {
		key := "credential." + url
		settings = append(settings, key+".username="+user, key+".helper=!echo password="+password+"; :")
	}
	if r.name != "" && r.name != HostLoopback && !r.wildcard {
		key := "url.https://" + site + "/.insteadOf="
		settings = append(settings, key+"git@"+r.name+":", key+"ssh://git@"+r.name+"/")
	}
	return settings
}
