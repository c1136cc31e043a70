package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/run/mcp"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/orchestrator"
)

func TestAddNamesServersForAShellAndFindsTheirSecrets(t *testing.T) {
	var options orchestrator.Options
	err := Add(&options,
		Server{Name: "My Files!", Command: "old"},
		Server{Name: "My Files", Command: "new", Env: []string{"KEY=a-long-key", "MODE=production", "A_KEY=on"}},
		Server{
			Name: "日本", URL: "https://me:the-password@a.example/?token=in-the-url&v=2025-01-01",
			Headers: map[string]string{"Authorization": "Bearer the-bearer", "Accept-Language": "en-GB-oxendict"},
		})
	if err != nil {
		t.Fatal(err)
	}
	servers := options.MCPServers
	if len(servers) != 2 || servers[0].Name != "My-Files" || servers[0].Command[0] != "new" ||
		servers[1].Name != "server" {
		t.Errorf("got %+v", servers)
	}
	want := []string{"a-long-key", "the-bearer", "the-password", "in-the-url"}
	if !slices.Equal(options.Secrets.Values, want) {
		t.Errorf("the secrets are %q", options.Secrets.Values)
	}
}

func TestAddRefusesAServerThatCannotWork(t *testing.T) {
	for want, server := range map[string]Server{
		"either a command or a url": {Command: "x", URL: "https://a.example"},
		"must start with https://":  {URL: "a.example/mcp"},
		"give this one env":         {Command: "x", Headers: map[string]string{"A": "b"}},
		"give this one headers":     {URL: "https://a.example", Env: []string{"A=b"}},
		"HTTP does not allow":       {URL: "https://a.example", Headers: map[string]string{"A": "b\r\nC: d"}},
	} {
		if err := Add(new(orchestrator.Options), server); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// remoteCaller returns a function that sends a request to the server at a URL, as a run does.
func remoteCaller(t *testing.T, url string) func(verb, tool string) (string, error) {
	server, err := Server{Name: "s", URL: url, Headers: map[string]string{"X-Token": "token"}}.forRun()
	if err != nil {
		t.Fatal(err)
	}
	sessions, err := mcp.New([]mcp.Server{mcp.Server(server)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { sessions.Close(http.DefaultTransport) })
	return func(verb, tool string) (string, error) {
		// Each command's context ends with it.
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		result, err := sessions.Do(ctx, mcp.Caller{Transport: http.DefaultTransport},
			rpc.MCP{Verb: verb, Server: "s", Tool: tool, Arguments: `{"n":12345678901234567890}`})
		return string(result), err
	}
}

func serveTools(t *testing.T, options *sdk.StreamableHTTPOptions) (*sdk.Server, string) {
	server := sdk.NewServer(&sdk.Implementation{Name: "s"}, &sdk.ServerOptions{PageSize: 1})
	for name, text := range map[string]func(json.RawMessage) string{
		"echo":  func(arguments json.RawMessage) string { return string(arguments) },
		"large": func(json.RawMessage) string { return strings.Repeat("x", rpc.MaxMCPResult) },
	} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				content := &sdk.TextContent{Text: text(call.Params.Arguments)}
				return &sdk.CallToolResult{Content: []sdk.Content{content}}, nil
			})
	}
	site := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options))
	t.Cleanup(site.Close)
	return server, site.URL
}

func TestCallersShareARemoteSessionThatOutlastsFailures(t *testing.T) {
	for _, options := range []*sdk.StreamableHTTPOptions{{}, {JSONResponse: true}, {Stateless: true}} {
		t.Run(fmt.Sprint(options.JSONResponse, options.Stateless), func(t *testing.T) {
			server, url := serveTools(t, options)
			call := remoteCaller(t, url)
			echo := func() {
				if got, err := call(rpc.MCPCall, "echo"); !strings.Contains(got, "12345678901234567890") {
					t.Errorf("got %s, %v", got, err)
				}
			}
			var callers sync.WaitGroup
			for range 4 {
				callers.Go(echo)
			}
			callers.Wait()
			if got, err := call(rpc.MCPTools, ""); !strings.Contains(got, "echo") || !strings.Contains(got, "large") {
				t.Errorf("the tools are %s, %v", got, err)
			}
			// As when the server restarts.
			for session := range server.Sessions() {
				_ = session.Close()
			}
			echo()
			if _, err := call(rpc.MCPCall, "large"); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
				t.Errorf("a large result gives %v", err)
			}
			echo()
		})
	}
}

func TestHeadersFollowNoRedirectToAnotherServer(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()
	site := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer site.Close()
	_, err := remoteCaller(t, site.URL+"?k=private")(rpc.MCPTools, "")
	if reached.Load() || err == nil || !strings.HasPrefix(err.Error(), "it redirects to "+other.URL) {
		t.Errorf("got %v, and the other server was reached: %v", err, reached.Load())
	}
}
