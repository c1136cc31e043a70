package output

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/container"
)

const (
	archiveDir = "/tmp/nestbox-output"
	// maxFiles is how many of an agent's outputs are kept.
	maxFiles    = 16
	saveTimeout = 30 * time.Second
	// saveScript writes its stdin to $1, in place of whatever is there, and removes $2.
	saveScript = `mkdir -p "${1%/*}" && rm -f "$1" "$2" && cat >"$1"`
)

// Archive saves the outputs of one agent that were too long to show. Its files are numbered, so that a replay finds
// each under its recorded name.
type Archive struct{ count int }

// Save writes the output to the /tmp of the mounts, and returns a note that tells the model where it is. The container
// that writes sees nothing else, so a link that a command has left in /tmp leads nowhere.
func (a *Archive) Save(
	ctx context.Context, runner container.Runner, mounts []container.Mount, agent string, p Printed,
) string {
	const unsaved = "the whole output could not be saved; to see its middle, send it to a file"
	tmp := slices.IndexFunc(mounts, func(m container.Mount) bool {
		return m.Target == "/tmp" && m.Kind == container.Scratch
	})
	if tmp < 0 {
		return unsaved
	}
	a.count++
	path := func(number int) string { return fmt.Sprintf("%s/%s-%d.txt", archiveDir, agent, number) }
	result, err := runner.Run(ctx, container.Spec{
		Argv:   []string{"sh", "-c", saveScript, "sh", path(a.count), path(a.count - maxFiles)},
		Mounts: mounts[tmp : tmp+1], Stdin: p.saved.reader(), Timeout: saveTimeout, NoDiskLimit: true,
	})
	switch {
	case err != nil, result.ExitCode != 0:
		return unsaved
	case p.saved.dropped > 0:
		return fmt.Sprintf("the first and last %d MiB of the output are in %s; search that with grep",
			savedEnd>>20, path(a.count))
	}
	first, last := p.missingLines()
	return fmt.Sprintf("the whole output is in %s; lines %d to %d are cut here, so read those with grep or sed",
		path(a.count), first, last)
}
