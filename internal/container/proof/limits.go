package proof

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/proof/witness"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// The limits of Subject.Small. The witness asks for twice as much.
const smallMemory, smallPIDs, smallDisk = 64 << 20, 64, 1 << 20

// limit is how one limit is proven.
type limit struct {
	// name is that of its flag too.
	name string
	// set is the user's value, and found the one that the witness sees.
	set, found float64
	// exceed is the command that goes over the small limit, which the Result must name as hit. CPUs have none.
	exceed container.Spec
	hit    container.Limit
	remedy string
}

func limits(ctx context.Context, s Subject, r witness.Report) []Finding {
	const cgroup = "enable (for a rootless engine, delegate) that cgroup controller"
	volume := []container.Mount{{Kind: container.Scratch, Source: "proof-disk", Target: protocol.CopyDir}}
	// The guest keeps this limit, wherever the kernel counts for it.
	disk := float64(witness.Unlimited)
	if r.CountsWrites {
		disk = float64(s.Limits.Disk)
	}
	all := slices.DeleteFunc([]limit{
		{"memory", float64(s.Limits.Memory), r.Memory,
			witnessSpec(nil, witness.Allocate, strconv.Itoa(2*smallMemory)), container.LimitMemory, cgroup},
		{"pids", float64(s.Limits.PIDs), r.PIDs,
			witnessSpec(nil, witness.Spawn, strconv.Itoa(2*smallPIDs)), container.LimitPIDs, cgroup},
		{"cpus", s.Limits.CPUs, r.CPUs, container.Spec{}, "", cgroup},
		{"disk", float64(s.Limits.Disk), disk,
			witnessSpec(volume, witness.Write, strconv.Itoa(2*smallDisk)), container.LimitDisk,
			"keep the engine's data on a file system whose writes the kernel counts, such as ext4, XFS or Btrfs"},
	}, func(l limit) bool { return l.set <= 0 })
	if len(all) == 0 {
		return nil
	}
	if r.GVisor {
		return []Finding{doubtful("limits", "gVisor hides the limits from a command, so they were not tested; "+
			"run doctor without it to test the engine")}
	}
	var small container.Runner
	if s.Small != nil {
		runner, closeIt, err := s.Small(ctx, shrink(s.Limits))
		if err != nil {
			return []Finding{broken("limits", "they cannot be tested: "+err.Error())}
		}
		defer closeIt()
		small = runner
	}
	var proofs []func() []Finding
	for _, l := range all {
		proofs = append(proofs, func() []Finding { return []Finding{l.prove(ctx, small, r.Swap)} })
	}
	return together(proofs...)
}

// shrink leaves off what is off, since the engine may not have it.
func shrink(l container.Limits) container.Limits {
	small := func(set, value int64) int64 {
		if set <= 0 {
			return container.Off
		}
		return value
	}
	return container.Limits{
		Memory: small(l.Memory, smallMemory), PIDs: small(l.PIDs, smallPIDs), Disk: small(l.Disk, smallDisk),
		CPUs: container.Off,
	}
}

func (l limit) prove(ctx context.Context, small container.Runner, swap bool) Finding {
	remedy := fmt.Sprintf("; %s, or run without the limit: --%s off", l.remedy, l.name)
	// The kernel rounds to pages and microseconds.
	matches := math.Abs(l.found-l.set) <= l.set/100
	switch read := l.hit == "" || small == nil; {
	case l.found == witness.Unlimited:
		return broken(l.name, "the kernel does not apply this limit to commands"+remedy)
	case l.found > l.set && !matches:
		return broken(l.name, fmt.Sprintf("the kernel allows %.0f%% of the limit", 100*l.found/l.set)+remedy)
	case read && l.found == 0:
		return doubtful(l.name, "a command cannot see this limit, so it is not proven; test it with `nestbox exec`")
	case read:
		return kept(l.name, "the kernel applies this limit to commands")
	}
	result, err := small.Run(ctx, l.exceed)
	switch {
	case err != nil:
		return doubtful(l.name, "a command at a small limit ends as a failure of the sandbox; "+
			"keep the limit well above what commands need\n"+err.Error())
	case result.ExitCode == 0 && l.hit == container.LimitMemory && swap && matches:
		return doubtful(l.name, "a command went on in swap beyond a small limit; boot with swapaccount=1")
	case result.ExitCode == 0:
		return broken(l.name, "a command used twice a small limit, and was not stopped"+remedy)
	case !slices.Contains(result.Hit, l.hit):
		return doubtful(l.name, fmt.Sprintf("a command over a small limit ended with code %d, but nestbox cannot "+
			"name the limit; have the engine mount /sys/fs/cgroup in containers", result.ExitCode))
	}
	return kept(l.name, "a command over a small limit was stopped, and the limit was named")
}
