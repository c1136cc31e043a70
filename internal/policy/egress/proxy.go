// Package egress is the host's side of the proxy through which containers reach the network. It speaks HTTP and
// SOCKS5, decides each request, and dials. For a host with a credential or a rule for paths it also ends TLS, and
// decides each request inside. It knows nothing of containers: it is given their connections.
package egress

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/nestbox/nestbox/internal/policy/egress/inject"
)

// Resolver looks up names. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Config configures a Proxy. A nil field defaults to the operating system's.
type Config struct {
	Policy   Policy
	Resolver Resolver
	// Dial is given a checked address, or that of the host's own proxy.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Getenv gives the host's HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
	Getenv func(string) string
	// Interfaces gives the host's own addresses, which never count as public.
	Interfaces func() ([]netip.Addr, error)
	// Roots are the authorities that a server's certificate must come from, where the proxy makes the TLS connection.
	Roots *x509.CertPool
}

// Who made a decision.
const (
	ByPolicy = "policy"
	ByUser   = "user"
)

// Decision is what became of one request. The zero value denies. Every text in it is printable ASCII of bounded length.
type Decision struct {
	Host    string
	Port    int
	Allowed bool
	// Reason is a clause that can stand alone. That of a refusal names the host.
	Reason string
	// Flag would allow what was refused. It is empty if nothing would.
	Flag string
	// Address is what was dialed.
	Address string
	// By is ByPolicy or ByUser.
	By string
	// Failed says why an allowed request got no connection.
	Failed string
	// Method and Path are set for an HTTP request that the proxy has read. Credential names those that it was given.
	Method, Path, Credential string
}

// Explanation is the Reason of a refusal with its Flag, if it has one.
func (d Decision) Explanation() string {
	if d.Flag == "" {
		return d.Reason
	}
	return d.Reason + " (the user can allow it with " + d.Flag + ")"
}

// Hooks are called for one container's requests. Any may be nil.
type Hooks struct {
	// Decided is called for each request, after the dial and before any of the container's bytes go out, from many
	// goroutines. A tunnel that is then refused for its TLS server name gets a second call. One that the proxy ends
	// gets a call before any dial, and another for each request in it.
	Decided func(Decision)
	// Approve offers the user a host that no rule covers. A Proxy shows one prompt at a time and remembers the
	// answer, unless ctx ended first. Approve must return when ctx ends.
	Approve func(ctx context.Context, refused Decision) bool
	// Explain words a refusal for an HTTP client, in printable ASCII. The default is Decision.Explanation.
	Explain func(refused Decision) string
}

// Proxy holds the policy of a run and the user's answers. It is safe for concurrent use.
type Proxy struct {
	config      Config
	upstream    upstream
	approvals   *approvals
	credentials *Credentials
}

// New does no I/O. It fails only if Policy.Check does.
func New(config Config) (*Proxy, error) {
	if err := config.Policy.Check(); err != nil {
		return nil, err
	}
	config.Policy.Allow, config.Policy.Deny = slices.Clone(config.Policy.Allow), slices.Clone(config.Policy.Deny)
	if config.Resolver == nil {
		config.Resolver = net.DefaultResolver
	}
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	if config.Getenv == nil {
		config.Getenv = os.Getenv
	}
	if config.Interfaces == nil {
		config.Interfaces = interfaceAddresses
	}
	return &Proxy{
		config: config, upstream: newUpstream(config.Getenv), approvals: newApprovals(),
		credentials: NewCredentials(nil, new(inject.Vault)),
	}, nil
}
