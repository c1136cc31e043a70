package orchestrator

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// firstShell returns the directory and the variables of the root's first command. A recording may lack parts of them,
// where they held a secret.
func (p *plan) firstShell(secrets []string, warn func(string)) (container.State, error) {
	var recorded journal.State
	switch {
	case p.from.resumed != nil:
		recorded = p.from.resumed.State
	case p.from.replayed != nil:
		recorded = p.from.replayed.StateIn(p.location.Root)
	default:
		return container.State{Dir: p.location.Dir}, nil
	}
	var shell container.State
	var lost []string
	for _, entry := range recorded.Env {
		if strings.Contains(entry, redact.Mark) {
			name, _, _ := strings.Cut(entry, "=")
			lost = append(lost, name)
		} else {
			shell.Env = append(shell.Env, entry)
		}
	}
	if len(lost) > 0 {
		warn("these shell variables held a secret, which the journal does not keep, and are not restored: " +
			truncate.List(lost))
	}
	var found bool
	if shell.Dir, found = restoreDir(recorded.Dir, secrets); found {
		return shell, nil
	}
	problem := fmt.Sprintf("the path of the shell's directory, %s, held a secret", recorded.Dir)
	if p.from.resumed != nil && p.from.resumed.Map != nil {
		return shell, fmt.Errorf("%s; give the same --secret again, so that the tasks run there", problem)
	}
	// The first command finds the directory gone, and its result tells the model where it ran.
	warn(problem + ", so commands start in the workspace's root; to keep it, give the same --secret again")
	return shell, nil
}

// restoreDir puts a secret back into the path of a directory, if that gives one that exists.
func restoreDir(recorded string, secrets []string) (dir string, found bool) {
	if !strings.Contains(recorded, redact.Mark) {
		return recorded, true
	}
	for _, secret := range append(slices.Clone(secrets), redact.Mark) {
		dir = strings.ReplaceAll(recorded, redact.Mark, strings.TrimSpace(secret))
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			return dir, true
		}
	}
	return recorded, false
}

// restoreRestrictions replaces each recorded restriction that held a secret with the same one of today's settings. As
// it is recorded, it would match nothing.
func (p *plan) restoreRestrictions(record *journal.Policy) error {
	for _, list := range []struct{ recorded, current []string }{
		{record.Mask, p.rights.Mask},
		{record.DenyHosts, p.rights.Network.Deny},
		{record.Forbidden, p.rights.Rules.Forbidden},
		{record.DoubleConfirm, p.rights.Rules.DoubleConfirm},
	} {
		for i, entry := range list.recorded {
			if !strings.Contains(entry, redact.Mark) {
				continue
			}
			same := slices.IndexFunc(list.current, func(now string) bool { return p.redactor.String(now) == entry })
			if same < 0 {
				return fmt.Errorf("the resumed run's restriction %q held a secret, which the journal does not keep; "+
					"give that setting and the --secret again", entry)
			}
			list.recorded[i] = list.current[same]
		}
	}
	return nil
}

// noteWorkspace says beside the journal where the workspace is, if the journal cannot because the path holds a secret.
func (p *plan) noteWorkspace(run string) error {
	root, identity := p.location.Root, locate.Identity(p.location.Root)
	if p.redactor.String(root) == root && p.redactor.String(identity) == identity {
		return nil
	}
	return journal.Relocate(p.stateDir, run, root, identity)
}
