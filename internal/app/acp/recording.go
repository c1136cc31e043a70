package acp

import (
	"errors"
	"fmt"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// recording is the run that a loaded session resumes.
type recording struct{ journal, model string }

// findRecording returns the last run in which a session went on. A session has the id of its first run, and each load
// or `nestbox resume` adds a run that names the one before.
func findRecording(id sdk.SessionId, workspace string) (recording, error) {
	state, err := appdir.State()
	if err != nil {
		return recording{}, err
	}
	starts, err := continuations(state, string(id))
	if err != nil {
		return recording{}, err
	}
	for _, start := range slices.Backward(starts) {
		path := journal.Path(state, start.Run)
		if _, err := transcript.Load(path); errors.Is(err, transcript.ErrNoTask) {
			continue
		}
		if root, err := locate.Resolve(workspace); err != nil || root != start.Workspace {
			return recording{}, invalid("session %s belongs to %s; open that directory to load it", id, start.Workspace)
		}
		return recording{path, start.Model}, nil
	}
	return recording{}, invalid("session %q has no message on record in %s; start a new one", id, state)
}

// continuations returns the run with that id and all that resume it, however indirectly, oldest first.
func continuations(state, id string) ([]*journal.RunStart, error) {
	ids, err := journal.IDs(state)
	if err != nil {
		return nil, fmt.Errorf("cannot list the runs: %w", err)
	}
	var starts []*journal.RunStart
	for _, other := range ids {
		if start := journal.StartOf(state, other); start != nil && start.Kind == journal.KindAgent {
			starts = append(starts, start)
		}
	}
	slices.SortFunc(starts, func(a, b *journal.RunStart) int { return a.Time.Compare(b.Time) })
	chain := map[string]bool{}
	return slices.DeleteFunc(starts, func(start *journal.RunStart) bool {
		chain[start.Run] = start.Run == id || chain[start.From]
		return !chain[start.Run]
	}), nil
}
