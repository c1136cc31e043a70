package orchestrator

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/egress"
)

const (
	// maxDecisions bounds what one command can add to the journal. Past it the command gets no more connections.
	maxDecisions = 1000
	// maxRefusalNotes bounds what it can add to its result.
	maxRefusalNotes = 5
)

func newProxy(network Network) (*egress.Proxy, error) {
	policy := egress.Policy{Open: network.Open}
	for rules, texts := range map[*[]egress.Rule][]string{&policy.Allow: network.Allow, &policy.Deny: network.Deny} {
		for _, text := range texts {
			parsed, err := egress.ParseRules(text)
			if err != nil {
				return nil, err
			}
			*rules = append(*rules, parsed...)
		}
	}
	return egress.New(egress.Config{Policy: policy})
}

func (n Network) mode() string {
	if n.Open {
		return "open"
	}
	return "none"
}

func (n Network) describe() string {
	const how = " through the proxy that HTTP_PROXY and ALL_PROXY name; there is no DNS and no direct connection."
	switch {
	case n.Open:
		return "The public internet can be reached" + how
	case len(n.Allow) > 0:
		return "Only these hosts can be reached (@ marks a package registry's): " + strings.Join(n.Allow, ", ") + ". That goes" + how
	}
	return "There is no network, only this container's own localhost, so packages cannot be downloaded."
}

// traffic is one command's use of the egress proxy.
type traffic struct {
	node     *node
	call     string
	confined bool

	mu     sync.Mutex
	client *egress.Client
	seen   map[egress.Decision]bool
	notes  []string
	// open ends with the command, or earlier when a decision cannot be recorded. Nothing may go out after that.
	open context.Context
	cut  context.CancelFunc
}

func (t *traffic) serve(ctx context.Context, request *container.Request) {
	t.mu.Lock()
	if t.client == nil {
		hooks, proxy := egress.Hooks{Decided: t.decided}, t.node.run.proxy
		if t.confined {
			proxy = t.node.run.offline
		} else if t.node.run.options.Ask != nil {
			// The clock is the command's, whichever request holds it.
			hooks.Approve = func(ctx context.Context, d egress.Decision) bool {
				defer request.Hold()()
				return t.ask(ctx, d)
			}
		}
		t.client, t.seen = proxy.NewClient(hooks), map[egress.Decision]bool{}
		t.open, t.cut = context.WithCancel(ctx)
	}
	t.mu.Unlock()
	if t.open.Err() == nil {
		t.client.Serve(t.open, request)
	}
}

func (t *traffic) ask(ctx context.Context, d egress.Decision) bool {
	answer, err := t.node.ask(ctx,
		fmt.Sprintf("A command of %s wants to connect to %s. Allow that for the rest of the run? [y/N]", t.node.name(), endpointOf(d)))
	return err == nil && slices.Contains([]string{"y", "yes"}, strings.ToLower(answer))
}

func (t *traffic) decided(d egress.Decision) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen[d] || t.open.Err() != nil {
		return
	}
	t.seen[d] = true
	t.node.run.record(t.node.id, &journal.Network{
		Call: t.call, Host: d.Host, Port: d.Port, Allowed: d.Allowed, Reason: d.Reason, By: d.By, Address: d.Address, Error: d.Failed,
	})
	if len(t.seen) >= maxDecisions || t.node.run.Err() != nil {
		t.cut()
	}
	note := fmt.Sprintf("network: %s was refused: %s", endpointOf(d), d.Reason)
	switch {
	case d.Allowed && d.Failed == "":
		return
	case d.Allowed:
		note = fmt.Sprintf("network: %s is allowed, but could not be reached: %s", endpointOf(d), d.Failed)
	case t.confined:
		note = fmt.Sprintf("network: %s was refused: a command that is rated low has no network", endpointOf(d))
	case d.Flag != "":
		note += "; the user can allow it with " + d.Flag
	}
	if !slices.Contains(t.notes, note) {
		t.notes = append(t.notes, note)
	}
}

// refusals returns the notes for the command's result.
func (t *traffic) refusals() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	notes := slices.Clone(t.notes[:min(len(t.notes), maxRefusalNotes)])
	if more := len(t.notes) - len(notes); more > 0 {
		notes = append(notes, fmt.Sprintf("network: %d more hosts were not reached", more))
	}
	if len(t.seen) >= maxDecisions {
		notes = append(notes, fmt.Sprintf("network: one command may try %d hosts, so its connections were closed", maxDecisions))
	}
	return notes
}

func endpointOf(d egress.Decision) string { return net.JoinHostPort(d.Host, strconv.Itoa(d.Port)) }
