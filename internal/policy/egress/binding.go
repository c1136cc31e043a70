package egress

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/suggest"
)

// Binding says which hosts may be sent a credential. It allows none of them.
type Binding struct {
	// Name is that of the credential's environment variable.
	Name  string
	hosts []Rule
}

// bindingPresets returns the hosts that take one service's token. The hosts to which those redirect downloads are
// left out, since they need none, and others can publish there.
func bindingPresets() map[string]string {
	return map[string]string{
		"crates":      "crates.io",
		"github":      "github.com,api.github.com,uploads.github.com,codeload.github.com,raw.githubusercontent.com",
		"gitlab":      "gitlab.com",
		"huggingface": "huggingface.co",
		"npm":         "registry.npmjs.org,registry.yarnpkg.com",
		"pypi":        "upload.pypi.org",
	}
}

// ParseBinding reads NAME@HOST[:PORT] or NAME@PRESET. More hosts may follow, after commas. No error quotes the part
// before the @, where a token may have been written by mistake.
func ParseBinding(text string) (Binding, error) {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	name, hosts, found := strings.Cut(strings.TrimSpace(text), "@")
	switch {
	case strings.Contains(name, "="):
		return Binding{}, errors.New("export the variable and write only NAME@HOST, " +
			"so that the value is in no file or list of processes")
	case !found || hosts == "":
		return Binding{}, errors.New("write NAME@HOST[:PORT] or NAME@PRESET, as in GH_TOKEN@github")
	case name == "" || isDecimal(name[:1]) || !consistsOf(name, nameCharacters):
		return Binding{}, errors.New("write an environment variable's NAME, of letters, digits and _, before the @")
	}
	b := Binding{Name: name}
	for item := range strings.SplitSeq(hosts, ",") {
		rules, err := parseBoundHosts(strings.TrimSpace(item))
		if err != nil {
			return Binding{}, err
		}
		b.hosts = append(b.hosts, rules...)
	}
	return b, nil
}

func parseBoundHosts(text string) ([]Rule, error) {
	presets := bindingPresets()
	word := strings.ToLower(strings.TrimPrefix(text, "@"))
	if hosts, ok := presets[word]; ok {
		return ParseRules(hosts)
	}
	names := slices.Sorted(maps.Keys(presets))
	switch {
	case strings.ContainsAny(text, "/ \t"):
		return nil, errors.New("a credential is bound to a whole host, so write only HOST[:PORT]; " +
			"--allow-host limits the methods and paths")
	case strings.Contains(word, "@"):
		return nil, errors.New("give --credential once for each NAME")
	case text != "" && !strings.ContainsAny(word, ".:") || strings.HasPrefix(text, "@"):
		hint := "For a host of that name, add its port"
		if closest := suggest.Closest(word, names); closest != "" {
			hint = "Did you mean " + closest + "? " + hint
		}
		return nil, fmt.Errorf("there is no preset %q for credentials. %s. The presets are %s",
			printable(word, maxName), hint, strings.Join(names, ", "))
	}
	rules, err := ParseRules(text)
	if err != nil {
		return nil, err
	}
	switch r := &rules[0]; {
	case (host{name: r.name}).isLocalhost() || r.prefix.Addr().IsLoopback(), r.name == HostLoopback && r.port == 0:
		return nil, fmt.Errorf("commands reach a server on this machine as %s:PORT, so write that", HostLoopback)
	case r.wildcard && !strings.Contains(r.name, "."):
		return nil, errors.New("anyone can have a name there; write the host itself, or *.example.com")
	default:
		r.private = false
	}
	return rules, nil
}

// Each returns the binding as one NAME@HOST[:PORT] for each host.
func (b Binding) Each() (texts []string) {
	for _, r := range b.hosts {
		texts = append(texts, b.Name+"@"+r.String())
	}
	return texts
}

func (b Binding) covers(t target) bool {
	return slices.ContainsFunc(b.hosts, func(r Rule) bool { return r.names(t) })
}

// sharesHost is like covers, but for any port.
func (b Binding) sharesHost(t target) bool {
	return slices.ContainsFunc(b.hosts, func(r Rule) bool {
		return t.name != HostLoopback && (r.matchesName(t.name) || r.prefix.Contains(t.addr)) || r.names(t)
	})
}

// reachableUnder reports whether a policy allows any request to one of the binding's hosts.
func (b Binding) reachableUnder(p Policy) bool {
	for _, r := range b.hosts {
		samples := []target{r.sample()}
		for _, allowed := range p.Allow {
			samples = append(samples, allowed.sample())
		}
		if slices.ContainsFunc(samples, func(t target) bool { return r.names(t) && p.mayAllow(t) }) {
			return true
		}
	}
	return false
}

// mayAllow is what can be said of a target without a lookup.
func (p Policy) mayAllow(t target) bool {
	_, named := p.ruleNaming(t)
	open := p.Open && t.name != HostLoopback && (t.addr == netip.Addr{} || classify(t.addr, nil).kind == public)
	return (named || open) && p.denial(t) == nil
}

// sample returns a target that r names.
func (r Rule) sample() target {
	t := target{host{name: r.name, addr: r.prefix.Addr()}, r.port}
	if r.wildcard {
		t.name = "any." + t.name
	}
	if t.port == 0 {
		t.port = 443
	}
	return t
}
