package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/run/mcp"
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
		DisableStandaloneSSE: true,
		// boundedBody bounds the events.
		MaxEventSize: -1,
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
	response.Body = boundedBody{http.MaxBytesReader(nil, response.Body, rpc.MaxMCPResult), request.Context()}
	return response, nil
}

type abortKey struct{}

// abortable returns the context of a call, which a response that is too large ends with that cause. The library would
// take it for a stream that has broken off.
func abortable(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, abort := context.WithCancelCause(ctx)
	return context.WithValue(ctx, abortKey{}, abort), abort
}

type boundedBody struct {
	io.ReadCloser
	call context.Context
}

func (b boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	if abort, ok := b.call.Value(abortKey{}).(context.CancelCauseFunc); ok && tooLarge {
		abort(mcp.ErrTooLarge)
	}
	return n, err
}
