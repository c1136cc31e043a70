// Package policy says what an agent is allowed to do. Permissions holds it, and Intersect is the one definition of
// "stricter" for a resumed run, a subagent and a workspace's settings. Package risk rates commands, and package egress
// enforces the network rules.
package policy

import (
	"cmp"
	"errors"

	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/policy/risk"
)

// Permissions is what an agent's commands may do, and how much of it is recorded.
type Permissions struct {
	// ReadOnly mounts the workspace read-only, Review works on a private copy, and NoUndo takes no snapshots.
	ReadOnly, Review, NoUndo bool
	// Confined is what a command rated low gets where medium needs approval: it is read-only, it has no network, and
	// no person can allow it a host.
	Confined bool
	Network  Network
	// FinalNetwork marks a Network that the agent's parent chose, so no person is asked to allow a further host.
	FinalNetwork bool
	// Approve is the highest tier that runs without approval, and MaxRisk the highest that runs at all.
	Approve, MaxRisk risk.Tier
	Rules            risk.Rules
	// Profile is a name for the journal. It allows nothing by itself.
	Profile string
	// FullOutput puts each rated command's output in the journal.
	FullOutput bool
	// Mask and Unmask are globs of the files that read as empty, and of the exceptions.
	Mask, Unmask []string
	// Env holds NAME=VALUE, or NAME alone in a limit. Entries are compared by name.
	Env []string
	// Credentials holds one NAME@HOST for each host that may be sent a credential. It allows none of them.
	Credentials []string
	// Mounts are compared by Source, which the caller has resolved.
	Mounts []Mount
}

// Mount is a host path that is mounted besides the workspace. An empty Target is the Source's own path.
type Mount struct {
	Source, Target string
	Writable       bool
}

// Network is what commands may reach, and which of their ports the host may reach. The zero value allows nothing.
type Network struct {
	// Open allows every public address.
	Open bool
	// Allow and Deny are read by egress.ParseRules, and Publish by ParsePublish.
	Allow, Deny, Publish []string
}

// Proxy returns a proxy that enforces n. It does no I/O.
func (n Network) Proxy() (*egress.Proxy, error) {
	allow, err := parseRules(n.Allow)
	if err != nil {
		return nil, err
	}
	deny, err := parseRules(n.Deny)
	if err != nil {
		return nil, err
	}
	return egress.New(egress.Config{Policy: egress.Policy{Open: n.Open, Allow: allow, Deny: deny}})
}

func parseRules(texts []string) ([]egress.Rule, error) {
	var rules []egress.Rule
	for _, text := range texts {
		parsed, err := egress.ParseRules(text)
		if err != nil {
			return nil, err
		}
		rules = append(rules, parsed...)
	}
	return rules, nil
}

// ParseTiers reads the values of Approve and MaxRisk, which default to medium and high. Neither result is above high,
// since nothing lets a forbidden command run. A name that is no tier gives risk.None, the strictest, with the error.
func ParseTiers(approve, maxRisk string) (risk.Tier, risk.Tier, error) {
	approveTier, approveErr := risk.ParseTier(cmp.Or(approve, "medium"))
	maxTier, maxErr := risk.ParseTier(cmp.Or(maxRisk, "high"))
	return min(approveTier, risk.High), min(maxTier, risk.High), errors.Join(approveErr, maxErr)
}
