// Package gateway is the OpenAI-compatible server that a sandboxed command sees in the provider's place. It passes on
// requests for completions and nothing else.
package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/model"
)

const (
	// Port is where the gateway listens on a container's loopback.
	Port = 61081

	maxBody = 16 << 20
	// maxRequests are read and relayed at once. Further ones wait.
	maxRequests = 16
	// maxConnections are served at once. Further ones are closed.
	maxConnections = 512
	maxHeader      = 64 << 10
)

// Upstream is the run behind a gateway. Its methods are called concurrently.
type Upstream interface {
	// Relay meters a request and sends it to the model. An error of the provider's is a *model.Error, and any other
	// means that no further request will be sent.
	Relay(ctx context.Context, request model.Relayed) error
	// Refused is told why a request was not relayed.
	Refused(why string)
}

// Gateway is an http.Handler.
type Gateway struct {
	model                 string
	upstream              Upstream
	redactor              *redact.Redactor
	requests, connections *semaphore.Weighted
}

// New returns a gateway to the named model. The redactor's secrets are removed from requests and replies.
func New(model string, upstream Upstream, redactor *redact.Redactor) *Gateway {
	return &Gateway{
		model: model, upstream: upstream, redactor: redactor,
		requests: semaphore.NewWeighted(maxRequests), connections: semaphore.NewWeighted(maxConnections),
	}
}

// Env returns the environment variables that point the usual clients at the gateway.
func (g *Gateway) Env() []string {
	url := "http://" + net.JoinHostPort("127.0.0.1", strconv.Itoa(Port)) + "/v1"
	return []string{
		"OPENAI_BASE_URL=" + url, "OPENAI_API_BASE=" + url, "OPENAI_API_KEY=sk-nestbox-gateway-dummy",
		"OPENAI_MODEL=" + g.model, "OPENAI_MODEL_NAME=" + g.model,
	}
}

type modelInfo struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int    `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// ServeHTTP passes on no header, path or query in either direction.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info := modelInfo{ID: g.model, Object: "model", OwnedBy: "nestbox"}
	switch route := r.Method + " " + r.URL.Path; {
	case route == "POST /v1/chat/completions":
		g.complete(w, r, false)
	case route == "POST /v1/responses":
		g.complete(w, r, true)
	case route == "GET /v1/models":
		writeJSON(w, http.StatusOK, struct {
			Object string      `json:"object"`
			Data   []modelInfo `json:"data"`
		}{"list", []modelInfo{info}})
	case strings.HasPrefix(route, "GET /v1/models/"):
		// Every name leads to the one model.
		writeJSON(w, http.StatusOK, info)
	default:
		g.refuse(w, http.StatusNotFound, fmt.Sprintf("%.100q is not served; there are only POST /v1/chat/completions, "+
			"POST /v1/responses and GET /v1/models", route))
	}
}

func (g *Gateway) complete(w http.ResponseWriter, r *http.Request, responses bool) {
	if g.requests.Acquire(r.Context(), 1) != nil {
		return
	}
	defer g.requests.Release(1)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		why := fmt.Sprintf("the body is over %d MiB; send less at once", maxBody>>20)
		g.refuse(w, http.StatusRequestEntityTooLarge, why)
		return
	}
	var compact bytes.Buffer
	if err != nil || json.Compact(&compact, body) != nil {
		g.refuse(w, http.StatusBadRequest, "the body is not valid JSON; send one object, uncompressed")
		return
	}
	fields, err := sanitise(g.redactor.JSON(compact.Bytes()), responses)
	if err != nil {
		g.refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	out := &reply{
		w: w, redactor: g.redactor, responses: responses,
		wantsUsage: string(fields["stream_options"]) == `{"include_usage":true}`,
	}
	err = g.upstream.Relay(r.Context(), model.Relayed{Responses: responses, Fields: fields, Emit: out.emit})
	switch {
	case err == nil:
		out.end()
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler)
	default:
		out.fail(g.explain(err))
	}
}

func (g *Gateway) refuse(w http.ResponseWriter, status int, why string) {
	g.upstream.Refused(why)
	failure{
		status: status, final: true, Message: "nestbox: " + why,
		Type: "invalid_request_error", Code: "gateway_refused",
	}.write(w)
}

// explain keeps a provider's status and message, by which programs recognise a rate limit or a full context window.
func (g *Gateway) explain(err error) failure {
	cause, ok := errors.AsType[*model.Error](err)
	if !ok {
		// OpenAI says this with 429, which clients retry.
		return failure{
			status: http.StatusPaymentRequired, final: true, Message: "nestbox: " + err.Error(),
			Type: "insufficient_quota", Code: "budget_spent",
		}
	}
	f := failure{
		status: cause.Status, after: cause.RetryAfter().Round(time.Second),
		Message: g.redactor.String(cause.Message), Type: "provider_error", Code: g.redactor.String(cause.Code()),
	}
	switch {
	case f.status == http.StatusUnauthorized || f.status == http.StatusForbidden:
		// Providers quote a part of a key that they do not accept.
		f.Message = "nestbox: the provider refused the key or its rights; run `nestbox doctor` on the host"
	case f.status < http.StatusBadRequest || f.status > 599:
		f.final, f.status = f.status != 0, http.StatusBadGateway
		f.Message = "nestbox: the model's server failed; nestbox's stderr and the run's journal say how"
	}
	return f
}
