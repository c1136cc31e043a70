package policy

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/policy/risk"
)

// Intersect returns the stricter of each permission. Values and mount targets are those of want. A Confined result is
// also ReadOnly, with read-only mounts and an empty Network.
//
// dropped lists the environment variables, credentials, unmasked files, hosts, ports and mounts that want has and got
// lacks, each as the flag that requests it. It never holds the value of an environment variable.
func Intersect(want, limit Permissions) (got Permissions, dropped []string) {
	want, limit = want.applyConfinement(), limit.applyConfinement()
	got = Permissions{
		ReadOnly: want.ReadOnly || limit.ReadOnly,
		Review:   want.Review || limit.Review,
		NoUndo:   want.NoUndo && limit.NoUndo,
		Confined: want.Confined || limit.Confined,
		Approve:  min(want.Approve, limit.Approve),
		MaxRisk:  min(want.MaxRisk, limit.MaxRisk),
		Rules: risk.Rules{
			Forbidden:     sorted.Union(want.Rules.Forbidden, limit.Rules.Forbidden),
			DoubleConfirm: sorted.Union(want.Rules.DoubleConfirm, limit.Rules.DoubleConfirm),
			Allowlist:     filter(want.Rules.Allowlist, memberOf(limit.Rules.Allowlist)),
		},
		Profile:      cmp.Or(want.Profile, limit.Profile),
		FullOutput:   want.FullOutput || limit.FullOutput,
		Mask:         sorted.Union(want.Mask, limit.Mask),
		FinalNetwork: want.FinalNetwork || limit.FinalNetwork,
	}
	var drops dropList
	got.Env = drops.env(want.Env, limit.Env)
	got.Credentials = drops.keep("--credential", want.Credentials, memberOf(limit.Credentials))
	got.Unmask = drops.keep("--unmask", want.Unmask, memberOf(limit.Unmask))
	got.Network = drops.network(want.Network, limit.Network)
	got.Mounts = drops.mounts(want.Mounts, limit.Mounts)
	return got.applyConfinement(), drops
}

// Within reports whether p allows no more than limit, which is when limit takes nothing away from p.
func (p Permissions) Within(limit Permissions) bool {
	limit.Profile = p.Profile
	limited, dropped := Intersect(p, limit)
	// This sorts p's lists as those of limited are sorted.
	whole, _ := Intersect(p, p)
	return len(dropped) == 0 && reflect.DeepEqual(limited, whole)
}

// applyConfinement spells out in the other fields what Confined implies.
func (p Permissions) applyConfinement() Permissions {
	if !p.Confined {
		return p
	}
	p.ReadOnly, p.Network, p.Mounts = true, Network{}, slices.Clone(p.Mounts)
	for i := range p.Mounts {
		p.Mounts[i].Writable = false
	}
	return p
}

// dropList collects the flags that a limit does not allow. Each method returns what is left of want.
type dropList []string

func (d *dropList) add(flag, value string) { *d = append(*d, flag+" "+value) }

func (d *dropList) keep(flag string, want []string, allowed func(string) bool) []string {
	return filter(want, func(value string) bool {
		ok := allowed(value)
		if !ok {
			d.add(flag, value)
		}
		return ok
	})
}

func (d *dropList) env(want, limit []string) (got []string) {
	for _, entry := range want {
		name := envName(entry)
		if slices.ContainsFunc(limit, func(allowed string) bool { return envName(allowed) == name }) {
			got = append(got, entry)
		} else {
			d.add("--env", name)
		}
	}
	return got
}

func (d *dropList) network(want, limit Network) Network {
	got := Network{Open: want.Open && limit.Open, Deny: sorted.Union(want.Deny, limit.Deny)}
	got.Allow = d.keep("--allow-host", want.Allow, limit.covers)
	got.Publish = d.keep("--publish", want.Publish, memberOf(limit.Publish))
	if want.Open && !limit.Open {
		d.add("--network", "open")
		// The public hosts that the limit names are still allowed by both.
		if public := filter(limit.Allow, Network{Open: true}.covers); len(public) > 0 {
			got.Allow = sorted.Union(got.Allow, public)
		}
	}
	return got
}

func (d *dropList) mounts(want, limit []Mount) (got []Mount) {
	for _, m := range want {
		same := filter(limit, func(allowed Mount) bool { return allowed.Source == m.Source })
		writable := slices.ContainsFunc(same, func(allowed Mount) bool { return allowed.Writable })
		switch {
		case m.Writable && !writable:
			d.add("--mount", m.Source+":rw")
			m.Writable = false
		case len(same) == 0:
			d.add("--mount", m.Source)
		}
		if len(same) > 0 {
			got = append(got, m)
		}
	}
	return got
}

func (n Network) covers(rule string) bool { return egress.Covers(n.Allow, n.Open, rule) }

func envName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

func memberOf(list []string) func(string) bool {
	return func(item string) bool { return slices.Contains(list, item) }
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
