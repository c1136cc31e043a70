package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/orchestrator"
)

// remote is a server that speaks Streamable HTTP.
type remote struct {
	endpoint *url.URL
	header   http.Header
}

func (r remote) connect(
	ctx context.Context, _ io.ReadWriteCloser, network http.RoundTripper,
) (orchestrator.MCPSession, error) {
	return connect(ctx, &sdk.StreamableClientTransport{
		Endpoint: r.endpoint.String(), HTTPClient: &http.Client{Transport: authorized{r, network}},
		// Each request is on behalf of one command, so none may stay open.
		DisableStandaloneSSE: true, MaxEventSize: rpc.MaxMCPResult,
	})
}

// authorized adds a server's headers to the requests for it, and sends no others.
type authorized struct {
	remote
	network http.RoundTripper
}

func (a authorized) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != a.endpoint.Scheme || request.URL.Host != a.endpoint.Host {
		return nil, fmt.Errorf("it redirects to %s://%s, which must not get its headers; the user can change its url",
			request.URL.Scheme, request.URL.Host)
	}
	request = request.Clone(request.Context())
	for name, values := range a.header {
		request.Header[name] = values
	}
	response, err := a.network.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusUnauthorized {
		_ = response.Body.Close()
		return nil, errors.New("it answers 401 Unauthorized; the user must give it a valid token in its headers")
	}
	response.Body = http.MaxBytesReader(nil, response.Body, rpc.MaxMCPResult)
	return response, nil
}

// plain returns the cause of a request that failed on its way. The library's words around it name the URL, which may
// hold a token.
func plain(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
