package mcp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
)

type transportKey struct{}

func withTransport(ctx context.Context, transport http.RoundTripper) context.Context {
	return context.WithValue(ctx, transportKey{}, transport)
}

// router sends each request of a shared session through the transport of the caller that it serves.
type router struct {
	// last, once set, takes all requests: those that end the sessions.
	last atomic.Pointer[http.RoundTripper]
}

func (r *router) RoundTrip(request *http.Request) (*http.Response, error) {
	if last := r.last.Load(); last != nil {
		return (*last).RoundTrip(request)
	}
	if transport, ok := request.Context().Value(transportKey{}).(http.RoundTripper); ok {
		return transport.RoundTrip(request)
	}
	return nil, errors.New("the request is not on behalf of any command")
}
