package run

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/run/approval"
)

const (
	// maxDecisions bounds what one command can add to the journal. Past it the command gets no more connections.
	maxDecisions = 1000
	// maxPaths bounds its further requests to those hosts. Later ones are on record without their path.
	maxPaths = 20_000
	// maxNetworkNotes bounds what it can add to its result.
	maxNetworkNotes = 5
)

// traffic is one command's use of an egress proxy.
type traffic struct {
	proxy       *egress.Proxy
	credentials *egress.Credentials
	// confined and final are as in the command's permissions.
	confined, final bool
	// approve is nil where nobody can allow a further host.
	approve func(ctx context.Context, endpoint string) bool
	// record reports whether the decision is on record.
	record  func(egress.Decision) bool
	advisor *advisor

	mu     sync.Mutex
	client *egress.Client
	seen   map[egress.Decision]bool
	// paths counts the decisions in seen that maxPaths bounds, and maxDecisions the others.
	paths     int
	endpoints map[string]bool
	failures  []note
	// open ends when a decision cannot be recorded. Nothing may go out after that.
	open context.Context
	cut  context.CancelFunc
}

func (e *Executor) newTraffic(a *Agent, c Command, rights policy.Permissions) *traffic {
	t := &traffic{
		proxy: e.Proxies.online, credentials: e.Proxies.credentials, confined: rights.Confined, advisor: c.advisor,
	}
	t.record = func(d egress.Decision) bool {
		if d.Allowed {
			a.seat.GoOut()
		}
		e.Log.Record(a.ID, &journal.Network{
			Call: c.Call, Service: c.serviceName(), Host: d.Host, Port: d.Port,
			Method: d.Method, Path: d.Path, Credential: d.Credential,
			Allowed: d.Allowed, Reason: d.Reason, By: d.By, Address: d.Address, Error: d.Failed,
		})
		return e.Life.Err() == nil
	}
	switch {
	case rights.Confined:
		t.proxy = e.Proxies.offline
	case rights.FinalNetwork:
		t.proxy, t.final = e.Proxies.narrowed(a), !c.Stage.OwnNetwork
	case e.Gate.Desk != nil:
		t.approve = func(ctx context.Context, endpoint string) bool {
			verdict, _ := e.Gate.approve(ctx, a, approval.Request{Call: c.Call, Host: endpoint})
			if !verdict.Allow && verdict.Reason != "" {
				t.mu.Lock()
				defer t.mu.Unlock()
				t.failures = append(t.failures, plainNote("network: the user declined "+endpoint+saying(verdict)))
			}
			return verdict.Allow
		}
	}
	return t
}

// env points the command's tools at the proxy, and gives them the placeholders of the run's credentials.
func (t *traffic) env() []string {
	return slices.Concat(egress.Env(protocol.ProxyAddress), t.credentials.Env())
}

// begin makes the proxy's client, at the command's first request. request may be nil if nobody can approve.
func (t *traffic) begin(request *container.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client == nil {
		hooks := egress.Hooks{Decided: t.decided, Explain: t.explain}
		if t.approve != nil {
			hooks.Approve = func(ctx context.Context, d egress.Decision) bool {
				// The time-out is the command's, whichever of its requests holds it.
				defer request.Hold()()
				return t.approve(ctx, endpointOf(d))
			}
		}
		t.client, t.seen = t.proxy.NewClient(hooks), map[egress.Decision]bool{}
		t.endpoints = map[string]bool{}
		t.open, t.cut = context.WithCancel(context.Background())
	}
}

// within returns a context that ends with ctx, or with a cut.
func (t *traffic) within(ctx context.Context) (context.Context, context.CancelFunc) {
	// To derive it from open lets a cut take effect before decided returns.
	serving, cancel := context.WithCancel(t.open)
	stop := context.AfterFunc(ctx, cancel)
	return serving, func() {
		stop()
		cancel()
	}
}

func (t *traffic) serve(ctx context.Context, request *container.Request) {
	t.begin(request)
	serving, cancel := t.within(ctx)
	defer cancel()
	if serving.Err() == nil {
		t.client.Serve(serving, request)
	}
}

// transport sends the requests that the host makes for the command, until ctx ends.
func (t *traffic) transport(ctx context.Context, request *container.Request) http.RoundTripper {
	t.begin(request)
	return hostRequests{t, ctx}
}

type hostRequests struct {
	traffic *traffic
	command context.Context
}

func (h hostRequests) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := cmp.Or(context.Cause(h.command), h.traffic.open.Err()); err != nil {
		return nil, err
	}
	// The response's body outlasts this call, but not the command.
	ctx, cancel := h.traffic.within(request.Context())
	context.AfterFunc(h.command, cancel)
	return h.traffic.client.RoundTrip(request.WithContext(ctx))
}

func (t *traffic) decided(d egress.Decision) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// One install may fetch thousands of paths, and must not lose its connections for that.
	if t.paths == maxPaths {
		d.Path = ""
	}
	if t.seen[d] || t.open.Err() != nil {
		return
	}
	t.seen[d] = true
	if d.Path != "" && t.endpoints[endpointOf(d)] {
		t.paths++
	}
	t.endpoints[endpointOf(d)] = true
	if !t.record(d) || t.exhausted() {
		t.cut()
	}
	if n := t.describe(d); n != (note{}) && len(t.failures) < maxDecisions && !slices.Contains(t.failures, n) {
		t.failures = append(t.failures, n)
	}
}

func (t *traffic) exhausted() bool { return len(t.seen)-t.paths >= maxDecisions }

// explain words a refusal for the program that has asked, which is likely to print it.
func (t *traffic) explain(d egress.Decision) string {
	return t.advisor.word(note{user: d.Explanation(), model: d.Reason})
}

// describe returns a note for a connection that the command did not get.
func (t *traffic) describe(d egress.Decision) note {
	subject := "network: " + endpointOf(d)
	switch {
	case d.Allowed && d.Failed == "":
		return note{}
	case d.Allowed:
		return plainNote(subject + " is allowed, but could not be reached: " + d.Failed)
	case t.confined:
		return plainNote(subject + " was refused: a command that is rated low has no network")
	case t.final && d.Flag != "" && d.Method != "":
		request := d.Method + " " + d.Path
		return plainNote(subject + " was refused: the agent that started you did not allow you " + request)
	case t.final && d.Flag != "":
		return plainNote(subject + " was refused: the agent that started you did not allow you this host")
	case d.Flag != "":
		return remedyNote(subject+" was refused: "+d.Reason, "; the user can allow it with "+d.Flag,
			"; do without it, or say in your answer that you need it")
	}
	return plainNote(subject + " was refused: " + d.Reason)
}

// notes are for the command's result.
func (t *traffic) notes() []note {
	t.mu.Lock()
	defer t.mu.Unlock()
	notes := slices.Clone(t.failures[:min(len(t.failures), maxNetworkNotes)])
	if more := len(t.failures) - len(notes); more > 0 {
		notes = append(notes, plainNote(fmt.Sprintf("network: %d more hosts were not reached", more)))
	}
	if t.exhausted() {
		notes = append(notes, plainNote(
			fmt.Sprintf("network: one command may try %d hosts, so its connections were closed", maxDecisions)))
	}
	return notes
}

func endpointOf(d egress.Decision) string { return net.JoinHostPort(d.Host, strconv.Itoa(d.Port)) }
