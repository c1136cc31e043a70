package orchestrator

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/sandbox"
)

// loadResumed reads the run to go on with, and narrows the options to what both runs allow. It returns what the
// user asked for and does not get.
func (r *Run) loadResumed() (dropped []string, err error) {
	if journal.Live(r.options.Resume) {
		return nil, fmt.Errorf("run %s is still going; wait for it, or stop it", filepath.Base(filepath.Dir(r.options.Resume)))
	}
	if r.resumed, err = transcript.Load(r.options.Resume); err != nil {
		return nil, err
	}
	recorded := r.resumed.Start
	if r.options.Workspace == "" {
		r.options.Workspace = recorded.Workspace
	} else if named, _ := locate.Resolve(r.options.Workspace); named != recorded.Workspace {
		return nil, fmt.Errorf("run %s worked in %s, and goes on there; leave out -C", recorded.Run, recorded.Workspace)
	}
	return r.options.narrowTo(recorded.Policy), nil
}

// narrowTo leaves of o the stricter of each of its choices and the recorded one.
func (o *Options) narrowTo(then journal.Policy) (dropped []string) {
	keep := func(flag string, now []string, allowed func(string) bool) []string {
		return slices.DeleteFunc(slices.Clone(now), func(value string) bool {
			if allowed(value) {
				return false
			}
			name, _, _ := strings.Cut(value, "=")
			dropped = append(dropped, flag+" "+name)
			return true
		})
	}
	o.ReadOnly, o.Review, o.Undo.Off = o.ReadOnly || then.ReadOnly, o.Review || then.Review, o.Undo.Off && then.NoUndo
	o.Policy = o.Policy.narrowedTo(then)
	o.Env = keep("--env", o.Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(then.Env, name)
	})
	o.Secrets.Mask = union(o.Secrets.Mask, then.Mask)
	o.Secrets.Unmask = keep("--unmask", o.Secrets.Unmask, func(glob string) bool { return slices.Contains(then.Unmask, glob) })

	now, wasOpen := o.Network, then.Network == "open"
	o.Network = Network{Open: now.Open && wasOpen, Deny: union(now.Deny, then.DenyHosts)}
	o.Network.Allow = keep("--allow-host", now.Allow, func(rule string) bool { return egress.Covers(then.AllowHosts, wasOpen, rule) })
	o.Network.Publish = keep("--publish", now.Publish, func(spec string) bool { return slices.Contains(then.Publish, spec) })
	if now.Open && !wasOpen {
		dropped = append(dropped, "--network open")
		for _, rule := range then.AllowHosts {
			if egress.Covers(nil, true, rule) {
				o.Network.Allow = union(o.Network.Allow, []string{rule})
			}
		}
	}

	var mounts []sandbox.Mount
	for _, m := range o.Mounts {
		source, _ := locate.Resolve(m.Source)
		i := slices.IndexFunc(then.Mounts, func(recorded journal.Mount) bool { return recorded.Source == source })
		if i < 0 || !m.ReadOnly && !then.Mounts[i].Writable {
			dropped = append(dropped, "--mount "+m.Source+map[bool]string{false: ":rw"}[m.ReadOnly])
		}
		if i >= 0 {
			m.ReadOnly = m.ReadOnly || !then.Mounts[i].Writable
			mounts = append(mounts, m)
		}
	}
	o.Mounts = mounts
	return dropped
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// recordedState leaves out the variables whose values the journal does not have.
func recordedState(recorded journal.State) container.State {
	state := container.State(recorded)
	state.Env = slices.DeleteFunc(slices.Clone(state.Env), func(entry string) bool { return strings.Contains(entry, redact.Mark) })
	return state
}

// warnNarrowed says where the two policies differ.
func (r *Run) warnNarrowed(dropped []string) {
	if len(dropped) > 0 {
		r.warn("the resumed run did not allow this, and the stricter policy applies: " + strings.Join(dropped, ", "))
	}
	then, now := r.resumed.Start.Policy, r.options
	if then.Profile != "" {
		r.warn("the resumed run had the profile " + then.Profile + ", which still holds")
	}
	if then.Network == "open" && !now.Network.Open || len(then.AllowHosts) > len(now.Network.Allow) ||
		len(then.Mounts) > len(now.Mounts) || len(then.Env) > len(now.Env) {
		r.warn("the resumed run had hosts, mounts or variables that this one lacks; to keep them, give their flags again")
	}
}
