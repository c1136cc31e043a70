// Package mcpclient gives a run MCP servers, and speaks the protocol with them. It is no part of the Go API, which
// links no MCP library.
package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http/httpguts"

	"github.com/nestbox/nestbox/internal/run/mcp"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/orchestrator"
)

// shortestToken keeps values such as "true" from being redacted wherever they occur.
const shortestToken = 8

// Server is a local server, with a Command, or a remote one, with a URL.
type Server struct {
	// Name is made fit for a shell. Description tells the model what the server is for.
	Name, Description string
	// Command runs in the sandbox, with the variables of Env, as NAME=VALUE.
	Command   string
	Args, Env []string
	// URL is reached through the network policy. Headers never enter a container.
	URL     string
	Headers map[string]string
}

// Add gives a run's options the servers, each in the place of any that has its name. It also has the run redact each
// header and variable whose name says that it is a secret.
func Add(options *orchestrator.Options, servers ...Server) error {
	// The options may share their lists with those of another run.
	list, secrets := slices.Clone(options.MCPServers), slices.Clone(options.Secrets.Values)
	for _, server := range servers {
		added, err := server.forRun()
		if err != nil {
			return fmt.Errorf("the MCP server %.40q: %w", server.Name, err)
		}
		list = slices.DeleteFunc(list, func(old orchestrator.MCPServer) bool { return old.Name == added.Name })
		list, secrets = append(list, added), append(secrets, server.secrets()...)
	}
	options.MCPServers, options.Secrets.Values = list, secrets
	return nil
}

func (s Server) forRun() (orchestrator.MCPServer, error) {
	server := orchestrator.MCPServer{Name: shellName(s.Name), Description: s.Description}
	switch {
	case (s.Command == "") == (s.URL == ""):
		return server, errors.New("give it either a command or a url")
	case s.Command != "" && len(s.Headers) > 0:
		return server, errors.New("headers are for a server with a url; give this one env")
	case s.Command != "":
		server.Command, server.Env, server.Connect = append([]string{s.Command}, s.Args...), s.Env, connectLocal
		return server, nil
	case len(s.Args)+len(s.Env) > 0:
		return server, errors.New("args and env are for a server with a command; give this one headers")
	}
	endpoint, err := url.Parse(s.URL)
	if err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return server, errors.New("its url must start with https:// or http:// and a host")
	}
	header := http.Header{}
	for name, value := range s.Headers {
		value = strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return server, fmt.Errorf("the header %.40q holds a character that HTTP does not allow", name)
		}
		header.Set(name, value)
	}
	server.Connect = remote{endpoint, header}.connect
	return server, nil
}

func connectLocal(ctx context.Context, stdio io.ReadWriteCloser, _ http.RoundTripper) (orchestrator.MCPSession, error) {
	return connect(ctx, &sdk.IOTransport{Reader: stdio, Writer: stdio, MaxLineLength: rpc.MaxMCPResult})
}

// shellName returns a name that needs no quotes.
func shellName(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return rpc.CheckServiceName(string(r)) != nil })
	name = strings.TrimLeft(strings.Join(words, "-"), "-")
	return cmp.Or(name[:min(len(name), mcp.MaxName)], "server")
}

// secrets returns the values whose names say that they are secrets, and any password in the URL.
func (s Server) secrets() (secrets []string) {
	add := func(name, value string) {
		// A header's value may start with a scheme, as in "Bearer TOKEN".
		words := strings.Fields(value)
		if namesSecret(name) && len(words) > 0 && len(words[len(words)-1]) >= shortestToken {
			secrets = append(secrets, words[len(words)-1])
		}
	}
	for name, value := range s.Headers {
		add(name, value)
	}
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		add(name, value)
	}
	if endpoint, err := url.Parse(s.URL); err == nil {
		password, _ := endpoint.User.Password()
		add("password", password)
		for name, values := range endpoint.Query() {
			add(name, values[0])
		}
	}
	return secrets
}

func namesSecret(name string) bool {
	name = strings.ToLower(name)
	says := func(word string) bool { return strings.Contains(name, word) }
	return strings.HasSuffix(name, "_pat") ||
		slices.ContainsFunc([]string{"authorization", "cookie", "credential", "key", "passw", "secret", "token"}, says)
}
