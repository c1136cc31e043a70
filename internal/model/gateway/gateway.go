// Package gateway is the server that a sandboxed command sees in the provider's place. It speaks OpenAI's Chat
// Completions and Responses APIs and Anthropic's Messages API, and passes on requests for replies and nothing else.
package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/anthropic"
)

const (
	// Port is where the gateway listens on a container's loopback.
	Port = 61081
	// DummyKey is what a command has in the key's place. Any other would do as well.
	DummyKey = "sk-nestbox-gateway-dummy"

	// maxRequests are read and relayed at once. Further ones wait.
	maxRequests = 16
	// maxConnections are served at once. Further ones are closed.
	maxConnections = 512
	maxHeader      = 64 << 10
)

// URL returns the gateway's address in a container, without /v1.
func URL() string { return "http://127.0.0.1:" + strconv.Itoa(Port) }

// Upstream is the run behind a gateway. Its methods are called concurrently.
type Upstream interface {
	// Relay meters a request and sends it to the model. An error of the provider's is a *model.Error, and any other
	// means that no further request will be sent.
	Relay(ctx context.Context, request model.Relayed) error
	// Refused is told why a request was not relayed.
	Refused(why string)
}

// Options describe a gateway.
type Options struct {
	// Client only says what the model is. Requests go through Upstream.
	Client   *model.Client
	Upstream Upstream
	// Redactor's secrets are removed from requests and replies.
	Redactor *redact.Redactor
	// Allowed names the fields and types that are passed on although the gateway does not know them. See CheckAllowed.
	Allowed []string
}

// Gateway is an http.Handler.
type Gateway struct {
	client                *model.Client
	upstream              Upstream
	redactor              *redact.Redactor
	allowed               []string
	messages              model.Dialect
	requests, connections *semaphore.Weighted
}

// New returns a gateway.
func New(o Options) *Gateway {
	return &Gateway{
		client: o.Client, upstream: o.Upstream, redactor: o.Redactor, allowed: o.Allowed,
		messages: anthropic.NewDialect(),
		requests: semaphore.NewWeighted(maxRequests), connections: semaphore.NewWeighted(maxConnections),
	}
}

// Env returns the environment variables that point the usual clients at the gateway.
func (g *Gateway) Env() []string {
	name, url := g.client.Info().Name, URL()
	env := []string{
		"OPENAI_BASE_URL=" + url + "/v1", "OPENAI_API_BASE=" + url + "/v1", "OPENAI_API_KEY=" + DummyKey,
		"OPENAI_MODEL=" + name, "OPENAI_MODEL_NAME=" + name,
	}
	// Some programs choose their API by the keys that they find.
	if g.client.CheckAPI(model.MessagesAPI) == nil {
		env = append(env, "ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY="+DummyKey, "ANTHROPIC_MODEL="+name)
	}
	return env
}

// ServeHTTP passes on no path, and no header or query but the Messages API's own.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch route := r.Method + " " + r.URL.Path; {
	case route == "POST /v1/chat/completions":
		g.relay(w, r, model.Relayed{API: model.ChatAPI})
	case route == "POST /v1/responses":
		g.relay(w, r, model.Relayed{API: model.ResponsesAPI})
	case route == "POST /v1/messages", route == "POST /v1/messages/count_tokens":
		g.relay(w, r, model.Relayed{
			API: model.MessagesAPI, Dialect: g.messages, Header: g.anthropicHeaders(r.Header),
			Count: r.URL.Path != "/v1/messages", Beta: r.URL.Query().Get("beta") == "true",
		})
	case route == "GET /v1/models":
		writeJSON(w, http.StatusOK, struct {
			Object  string      `json:"object"`
			Data    []modelInfo `json:"data"`
			HasMore bool        `json:"has_more"`
		}{Object: "list", Data: []modelInfo{g.describeModel()}})
	case strings.HasPrefix(route, "GET /v1/models/"):
		// Every name leads to the one model.
		writeJSON(w, http.StatusOK, g.describeModel())
	case r.Method == http.MethodHead:
		// Claude Code opens its connection with one.
		w.WriteHeader(http.StatusNotFound)
	default:
		g.refuse(g.newReply(w, r, ""), http.StatusNotFound, fmt.Errorf("%.100q is not served; there are only "+
			"POST /v1/chat/completions, /v1/responses, /v1/messages and /v1/messages/count_tokens, and GET /v1/models",
			route))
	}
}

// modelInfo has OpenAI's fields and then Anthropic's.
type modelInfo struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int    `json:"created"`
	OwnedBy string `json:"owned_by"`

	Type        string    `json:"type"`
	DisplayName string    `json:"display_name"`
	CreatedAt   time.Time `json:"created_at"`
	Window      int       `json:"max_input_tokens,omitempty"`
}

func (g *Gateway) describeModel() modelInfo {
	info := g.client.Info()
	return modelInfo{
		ID: info.Name, Object: "model", OwnedBy: "nestbox",
		Type: "model", DisplayName: info.Name, CreatedAt: time.Unix(0, 0).UTC(), Window: info.Window,
	}
}

// relay completes a request with the body of r, and answers it.
func (g *Gateway) relay(w http.ResponseWriter, r *http.Request, request model.Relayed) {
	if g.requests.Acquire(r.Context(), 1) != nil {
		return
	}
	defer g.requests.Release(1)
	out := g.newReply(w, r, request.API)
	fields, status, err := g.readRequest(w, r, request.API)
	if err == nil {
		err = g.client.CheckAPI(request.API)
	}
	if err != nil {
		g.refuse(out, status, err)
		return
	}
	out.wantsUsage = string(fields["stream_options"]) == `{"include_usage":true}` ||
		string(fields["usage"]) == `{"include":true}`
	request.Fields, request.Emit = fields, out.emit
	request.Answered = func(header http.Header) { g.passHeaders(w.Header(), header, request.API) }
	switch err = g.upstream.Relay(r.Context(), request); {
	case err == nil:
		out.end()
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler)
	default:
		out.fail(g.explain(err))
	}
}

// passHeaders copies the provider's advice on retries, and the Messages API's own headers.
func (g *Gateway) passHeaders(to, from http.Header, api model.API) {
	if api == model.MessagesAPI {
		for name, values := range g.anthropicHeaders(from) {
			to[name] = values
		}
	}
	if advice := from.Get("X-Should-Retry"); advice == "true" || advice == "false" {
		to.Set("X-Should-Retry", advice)
	}
}

func (g *Gateway) refuse(out *reply, status int, why error) {
	g.upstream.Refused(why.Error())
	out.fail(failure{
		status: status, final: true, Message: "nestbox: " + why.Error(),
		Type: "invalid_request_error", Code: "gateway_refused",
	})
}
