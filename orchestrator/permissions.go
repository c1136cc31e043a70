package orchestrator

import (
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/risk"
)

// A run's permissions have three forms: the Options, policy.Permissions, and the journal's record.

func (o Options) permissions() (policy.Permissions, error) {
	approve, maxRisk, err := policy.ParseTiers(o.Policy.Approve, o.Policy.MaxRisk)
	rights := policy.Permissions{
		ReadOnly: o.ReadOnly, Review: o.Review, NoUndo: o.Undo.Off, Network: policy.Network(o.Network),
		Approve: approve, MaxRisk: maxRisk, Profile: o.Policy.Profile, FullOutput: o.Policy.FullOutput,
		Rules: risk.Rules{
			Forbidden: o.Policy.Forbidden, Allowlist: o.Policy.Allowlist, DoubleConfirm: o.Policy.DoubleConfirm,
		},
		Mask: o.Secrets.Mask, Unmask: o.Secrets.Unmask, Env: o.Env,
	}
	for _, m := range o.Mounts {
		rights.Mounts = append(rights.Mounts, policy.Mount{Source: m.Source, Target: m.Target, Writable: !m.ReadOnly})
	}
	if err == nil {
		rights.Credentials, err = o.Secrets.bindings()
	}
	return rights, err
}

// recordPolicy takes the user's mounts as the layout has resolved them. It leaves out the values of variables.
func recordPolicy(p policy.Permissions, mounts []container.Mount) journal.Policy {
	record := journal.Policy{
		ReadOnly: p.ReadOnly, Review: p.Review, NoUndo: p.NoUndo, Mask: p.Mask, Unmask: p.Unmask,
		Network: "none", AllowHosts: p.Network.Allow, DenyHosts: p.Network.Deny, Publish: p.Network.Publish,
		Approve: p.Approve.String(), MaxRisk: p.MaxRisk.String(), Profile: p.Profile, FullOutput: p.FullOutput,
		Forbidden: p.Rules.Forbidden, Allowlist: p.Rules.Allowlist, DoubleConfirm: p.Rules.DoubleConfirm,
		Credentials: p.Credentials,
	}
	if p.Network.Open {
		record.Network = "open"
	}
	for _, m := range mounts {
		record.Mounts = append(record.Mounts, journal.Mount{Source: m.Source, Target: m.Target, Writable: !m.ReadOnly})
	}
	for _, entry := range p.Env {
		name, _, _ := strings.Cut(entry, "=")
		record.Env = append(record.Env, name)
	}
	return record
}

func recordedPermissions(record journal.Policy) policy.Permissions {
	// A tier that cannot be read is the strictest.
	approve, maxRisk, _ := policy.ParseTiers(record.Approve, record.MaxRisk)
	rights := policy.Permissions{
		ReadOnly: record.ReadOnly, Review: record.Review, NoUndo: record.NoUndo,
		Network: policy.Network{
			Open: record.Network == "open", Allow: record.AllowHosts, Deny: record.DenyHosts, Publish: record.Publish,
		},
		Approve: approve, MaxRisk: maxRisk, Profile: record.Profile, FullOutput: record.FullOutput,
		Rules: risk.Rules{
			Forbidden: record.Forbidden, Allowlist: record.Allowlist, DoubleConfirm: record.DoubleConfirm,
		},
		Mask: record.Mask, Unmask: record.Unmask, Env: record.Env, Credentials: record.Credentials,
	}
	for _, m := range record.Mounts {
		rights.Mounts = append(rights.Mounts, policy.Mount(m))
	}
	return rights
}
