package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// upstream holds the host's own proxy settings. They may hold a password, so no error quotes them.
type upstream struct {
	forPlain, forTunnels string
	// applies returns nil for what NO_PROXY exempts.
	applies func(*url.URL) (*url.URL, error)
}

func newUpstream(getenv func(string) string) upstream {
	either := func(name string) string {
		return strings.TrimSpace(cmp.Or(getenv(name), getenv(strings.ToLower(name))))
	}
	// httpproxy gets a placeholder, since it ignores a setting that it cannot parse, which would bypass the proxy.
	exemptions := httpproxy.Config{HTTPSProxy: "http://proxy.invalid", NoProxy: either("NO_PROXY")}
	return upstream{forPlain: either("HTTP_PROXY"), forTunnels: either("HTTPS_PROXY"), applies: exemptions.ProxyFunc()}
}

// proxyFor returns nil for a target that is dialed directly.
func (c upstream) proxyFor(t target, plainHTTP bool) (*url.URL, error) {
	variable, setting := "HTTPS_PROXY", c.forTunnels
	if plainHTTP {
		variable, setting = "HTTP_PROXY", c.forPlain
	}
	if setting == "" || t.name == HostLoopback {
		return nil, nil
	}
	if placeholder, err := c.applies(&url.URL{Scheme: "https", Host: t.String()}); placeholder == nil {
		return nil, err
	}
	if !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}
	via, err := url.Parse(setting)
	// An @ past the host is a password with a bare / ? or # in it, whose start would be taken for the host.
	if err != nil || via.Hostname() == "" || defaultPort(via.Scheme) == "" ||
		strings.Contains(via.Path+via.RawQuery+via.Fragment, "@") {
		return nil, fmt.Errorf("the host's %s is not an http, https or socks5 URL", variable)
	}
	return via, nil
}

func defaultPort(scheme string) string {
	switch scheme {
	case "http":
		return "80"
	case "https":
		return "443"
	case "socks5", "socks5h":
		return "1080"
	}
	return ""
}

func isSOCKS(via *url.URL) bool { return strings.HasPrefix(via.Scheme, "socks") }

func proxyAddress(via *url.URL) string {
	return net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPort(via.Scheme)))
}

// forwarded reports whether a request goes to the host's proxy as it is. Many proxies open no tunnel to port 80, but
// only a tunnel can be bound to a checked address.
func (r route) forwarded(plainHTTP bool) bool {
	return plainHTTP && r.named && r.via != nil && !isSOCKS(r.via)
}

func authorize(header http.Header, via *url.URL) {
	if via.User != nil {
		password, _ := via.User.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
		header.Set("Proxy-Authorization", "Basic "+credentials)
	}
}

func (p *Proxy) dialProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	conn, err := p.config.Dial(ctx, "tcp", proxyAddress(via))
	if err == nil && via.Scheme == "https" {
		conn, err = startTLS(ctx, conn, &tls.Config{ServerName: via.Hostname(), RootCAs: p.config.Roots})
	}
	if err != nil {
		return nil, fmt.Errorf("the host's proxy cannot be reached: %w", err)
	}
	return conn, nil
}

func (p *Proxy) tunnelThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	conn, err := p.dialProxy(ctx, via)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if isSOCKS(via) {
		err = handshakeSOCKS(conn, via, address)
	} else {
		err = handshakeCONNECT(conn, via, address)
	}
	if !stop() {
		err = errors.New("the host's proxy did not answer in time")
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func handshakeCONNECT(conn net.Conn, via *url.URL, address string) error {
	req := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address,
		Header: http.Header{"User-Agent": {"nestbox"}},
	}
	authorize(req.Header, via)
	if err := req.Write(conn); err != nil {
		return fmt.Errorf("the host's proxy hung up: %w", err)
	}
	in := bufio.NewReader(byteAtATime{io.LimitReader(conn, maxHead)})
	response, err := http.ReadResponse(in, req) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return errors.New("the host's proxy gave no valid answer")
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the host's proxy answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// byteAtATime keeps a buffer from swallowing the greeting of a server that speaks first.
type byteAtATime struct{ io.Reader }

func (r byteAtATime) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

func handshakeSOCKS(conn net.Conn, via *url.URL, address string) error {
	var auth *proxy.Auth
	if via.User != nil {
		password, _ := via.User.Password()
		auth = &proxy.Auth{User: via.User.Username(), Password: password}
	}
	dialer, err := proxy.SOCKS5("tcp", proxyAddress(via), auth, connDialer{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", address)
	}
	if err != nil {
		return fmt.Errorf("the host's proxy refused: %w", err)
	}
	return nil
}

// connDialer is a dialer that returns an existing connection.
type connDialer struct{ conn net.Conn }

func (d connDialer) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
