package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/volume"

	"github.com/nestbox/nestbox/internal/container"
)

// A Durable volume has these labels in place of labelOwner, so that a nestbox which knows nothing of claims never takes
// it for a dead run's leftover.
const (
	labelClaim    = "nestbox.claim"    // the directory of container.Setup.Claim
	labelClaimant = "nestbox.claimant" // the process that made the volume
)

func (e *Engine) volumeLabels(m container.Mount) map[string]string {
	labels := e.labels()
	if m.Durable && e.setup.Claim != "" {
		labels = map[string]string{labelRun: e.run, labelClaimant: e.owner, labelClaim: e.setup.Claim}
	}
	if m.Kept != "" {
		labels[labelBorrows] = m.Kept
	}
	return labels
}

// claimed reports whether a volume's claim holds. In doubt it does.
func claimed(labels map[string]string) bool {
	if labels[labelClaim] == "" {
		return false
	}
	entries, err := os.ReadDir(labels[labelClaim])
	return len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// claimIsOutOfReach reports that the directory of all runs' claims is gone. It may only have been moved, or be on a
// disk that is not mounted, so that says nothing about the claim.
func claimIsOutOfReach(labels map[string]string) bool {
	_, err := os.Stat(filepath.Dir(filepath.Dir(labels[labelClaim])))
	return errors.Is(err, fs.ErrNotExist)
}

// abandoned chooses what a dead run has left, and nobody has a use for.
func abandoned(labels map[string]string) bool {
	if labels[labelClaim] == "" {
		return ownerIsDead(labels[labelOwner])
	}
	return ownerIsDead(labels[labelClaimant]) && !claimed(labels) && !claimIsOutOfReach(labels)
}

// removeUnclaimed removes all of this run's containers and volumes, but for those that are claimed.
func (e *Engine) removeUnclaimed(ctx context.Context) error {
	_, err := e.removeLabelled(ctx, labelRun+"="+e.run, func(labels map[string]string) bool { return !claimed(labels) })
	return err
}

// warnOfOrphans names the volumes of dead runs whose claims are out of reach. They may hold the only copy of work.
func (e *Engine) warnOfOrphans(ctx context.Context, warn func(string)) error {
	volumes, err := e.api.VolumeList(ctx, volume.ListOptions{Filters: withLabel(labelClaim)})
	named := map[string]bool{}
	for _, v := range volumes.Volumes {
		run := v.Labels[labelRun]
		if !named[run] && ownerIsDead(v.Labels[labelClaimant]) && claimIsOutOfReach(v.Labels) {
			named[run] = true
			warn(fmt.Sprintf("run %s left copies of the workspace on the engine, and its state directory is gone; "+
				"put that back to recover them, or give them up with: "+
				"docker volume rm $(docker volume ls -q --filter label=%s=%[1]s)", run, labelRun))
		}
	}
	return err
}

// checkAdopted fails unless the earlier run's volumes are there. The engine would make empty ones in their place.
func (e *Engine) checkAdopted(ctx context.Context, mounts []container.Mount) error {
	for _, m := range mounts {
		if !e.setup.Adopt || !m.Durable {
			continue
		}
		name := e.volumeName(m.Source)
		if _, err := e.api.VolumeInspect(ctx, name); cerrdefs.IsNotFound(err) {
			return fmt.Errorf("the engine at %s has no volume %s; select the engine that the run used",
				e.api.Host, name)
		} else if err != nil {
			return err
		}
		e.made.Store(name, true)
	}
	return nil
}
