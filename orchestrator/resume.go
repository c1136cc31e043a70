package orchestrator

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/run/relocate"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// recordings holds the run that this one starts from. At most one is set.
type recordings struct{ resumed, replayed *transcript.Run }

func loadRecordings(options Options) (from recordings, err error) {
	switch {
	case options.Replay != "" && (options.Resume != "" || options.Model != nil):
		err = errors.New("a replay has no model, and cannot be resumed in the same run")
	case options.Replay != "":
		from.replayed, err = transcript.Load(options.Replay)
	case options.Resume != "":
		from.resumed, err = loadResumed(options.Resume, options.Workspace)
	}
	return from, err
}

func loadResumed(path, workspace string) (*transcript.Run, error) {
	if journal.Live(path) {
		return nil, fmt.Errorf("run %s is still going; wait for it, or stop it", filepath.Base(filepath.Dir(path)))
	}
	if root, err := locate.Resolve(workspace); workspace != "" && err == nil {
		if err := relocate.ClaimJournal(path, root); err != nil {
			return nil, err
		}
	}
	resumed, err := transcript.LoadToResume(path)
	if err == nil {
		err = addRecovered(resumed, path)
	}
	if err != nil || workspace == "" {
		return resumed, err
	}
	if named, _ := locate.Resolve(workspace); named != resumed.Start.Workspace {
		return nil, fmt.Errorf("run %s worked in %s, and goes on there; leave out -C",
			resumed.Start.Run, resumed.Start.Workspace)
	}
	return resumed, nil
}

// addRecovered lets a review go on with the changes that were recovered from its copy.
func addRecovered(resumed *transcript.Run, path string) error {
	changes, err := journal.LastRecovered(path)
	if changes != nil && changes.Fate == journal.FateKept {
		resumed.Kept = changes
	}
	return err
}

// keptChanges returns the changes that a resumed review goes on with, or zeros.
func (r recordings) keptChanges() (base, tree snapshot.Hash, err error) {
	if r.resumed == nil || r.resumed.Kept == nil {
		return base, tree, nil
	}
	base, baseErr := snapshot.ParseHash(r.resumed.Kept.Base)
	tree, treeErr := snapshot.ParseHash(r.resumed.Kept.Tree)
	return base, tree, errors.Join(baseErr, treeErr)
}

// ignoreRules returns the rules that a resumed map or review goes on with, or zero.
func (r recordings) ignoreRules() (tree snapshot.Hash) {
	if r.resumed != nil && (r.resumed.Map != nil || r.resumed.Kept != nil) {
		tree, _ = snapshot.ParseHash(r.resumed.IgnoreRules)
	}
	return tree
}

// narrowForResume returns what both runs allow, with warnings on where they differ.
func narrowForResume(
	want policy.Permissions, record journal.Policy, overrides Overrides,
) (got policy.Permissions, warnings []string) {
	// The record has resolved paths, so those are compared. A path that cannot be resolved is not in it.
	given := want.Mounts
	want.Mounts = slices.Clone(given)
	for i, m := range given {
		if source, err := locate.Resolve(m.Source); err == nil {
			want.Mounts[i].Source = source
		}
	}
	then := recordedPermissions(record)
	got, dropped := policy.Intersect(want, overrides.widen(then, want))
	resolved := got
	resolved.Mounts = slices.Clone(got.Mounts)
	// Those that are left are in their old order, and are mounted by the paths that the user gave.
	next := 0
	for i, m := range want.Mounts {
		if next < len(got.Mounts) && got.Mounts[next].Source == m.Source {
			got.Mounts[next].Source = given[i].Source
			next++
		}
	}
	if len(dropped) > 0 {
		warnings = append(warnings, droppedWarning(dropped))
	}
	if then.Review && !got.Review {
		warnings = append(warnings, "the changes of the resumed review stay out of the workspace until you apply them")
	}
	if then.Profile != "" {
		warnings = append(warnings, "the resumed run had the profile "+then.Profile+", which still holds")
	}
	if _, lacking := policy.Intersect(then, resolved); slices.ContainsFunc(lacking, grantsAccess) {
		warnings = append(warnings,
			"the resumed run had hosts, mounts or variables that this one lacks; to keep them, give their flags again")
	}
	if len(then.Credentials) > len(got.Credentials) {
		warnings = append(warnings, "the resumed run had credentials that this one lacks; to keep them, give "+
			"--credential again")
	}
	return got, warnings
}

// narrowSetupHosts returns those of the hosts for a set-up that the resumed run's had too, or that are overridden.
func narrowSetupHosts(want []string, resumed *transcript.Run, overrides Overrides) (got, dropped []string) {
	limit := overrides.SetupAllow
	if resumed.Environment != nil {
		limit = slices.Concat(limit, resumed.Environment.Hosts)
	}
	for _, rule := range want {
		if egress.Covers(limit, false, rule) {
			got = append(got, rule)
		} else {
			dropped = append(dropped, "--setup-allow-host "+rule)
		}
	}
	return got, dropped
}

func droppedWarning(flags []string) string {
	return "the resumed run did not allow this, and the stricter policy applies: " + strings.Join(flags, ", ") +
		"; only a flag of `nestbox resume` can allow it"
}

// grantsAccess reports whether a flag that Intersect has dropped is for a host, a mount or a variable.
func grantsAccess(flag string) bool {
	name, _, _ := strings.Cut(flag, " ")
	return slices.Contains([]string{"--network", "--allow-host", "--mount", "--env"}, name)
}
