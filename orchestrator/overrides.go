package orchestrator

import (
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Overrides name the parts of the Options that hold even though the resumed run did not allow them. They are for what a
// person has asked for just now, and allow nothing that the Options do not. The zero value overrides nothing.
type Overrides struct {
	// Each of these lets the field of that name replace the recorded one. NoUndo is for Undo.Off.
	ReadOnly, Review, NoUndo, Open, Approve, MaxRisk, FullOutput, ShareTools bool
	// These hold entries of the lists of the same names. Mounts holds Sources, with ":rw" after those that may be
	// writable, and Credentials holds NAME@HOSTS.
	Allow, Publish, Unmask, Env, Mounts, Credentials []string
	// SetupAllow holds entries of Environment.Allow.
	SetupAllow []string
}

// widen returns the recorded permissions with those of want that are overridden. The sources of mounts are resolved.
func (o Overrides) widen(then, want policy.Permissions) policy.Permissions {
	replace(o.ReadOnly, &then.ReadOnly, want.ReadOnly)
	replace(o.Review, &then.Review, want.Review)
	replace(o.NoUndo, &then.NoUndo, want.NoUndo)
	replace(o.Open, &then.Network.Open, want.Network.Open)
	replace(o.Approve, &then.Approve, want.Approve)
	replace(o.MaxRisk, &then.MaxRisk, want.MaxRisk)
	replace(o.FullOutput, &then.FullOutput, want.FullOutput)
	then.Network.Allow = slices.Concat(then.Network.Allow, o.Allow)
	then.Network.Publish = slices.Concat(then.Network.Publish, o.Publish)
	then.Unmask, then.Env = slices.Concat(then.Unmask, o.Unmask), slices.Concat(then.Env, o.Env)
	// A rule that denies would win, so the recorded one goes if it is the very same.
	then.Network.Deny = slices.DeleteFunc(slices.Clone(then.Network.Deny), func(rule string) bool {
		return slices.Contains(o.Allow, rule)
	})
	for _, text := range o.Credentials {
		if binding, err := egress.ParseBinding(text); err == nil {
			then.Credentials = slices.Concat(then.Credentials, binding.Each())
		}
	}
	for _, m := range want.Mounts {
		if slices.ContainsFunc(o.Mounts, func(entry string) bool {
			source, writable := strings.CutSuffix(entry, ":rw")
			resolved, _ := locate.Resolve(source)
			return resolved == m.Source && (writable || !m.Writable)
		}) {
			then.Mounts = append(then.Mounts, m)
		}
	}
	return then
}

func replace[T any](overridden bool, recorded *T, now T) {
	if overridden {
		*recorded = now
	}
}
