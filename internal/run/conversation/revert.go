package conversation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// Timeline returns the turns so far.
func (c *Conversation) Timeline() (transcript.Timeline, error) {
	return transcript.LoadTimeline(journal.Path(c.stateDir, c.runID), c.host.Location.Root)
}

// workOf returns what those of the turns that are not undone have changed.
func workOf(past *undo.Past, turns []*transcript.Exchange) (*undo.Work, error) {
	var parts []transcript.Part
	for _, turn := range turns {
		if !turn.Undone {
			parts = append(parts, turn.Parts...)
		}
	}
	return past.Of(parts)
}

func checkNumber(turn int, t transcript.Timeline) error {
	switch {
	case len(t.Turns) == 0:
		return run.WithKind(run.ErrOptions, errors.New("the conversation has no turns yet"))
	case turn < 1 || turn > len(t.Turns):
		return run.WithKind(run.ErrOptions,
			fmt.Errorf("there is no turn %d; give a number from 1 to %d", turn, len(t.Turns)))
	}
	return nil
}

// Diff returns what the turns from that number on have changed. 0 stands for all, and -1 for the last.
func (c *Conversation) Diff(from int) (undo.Edits, error) {
	t, err := c.Timeline()
	if err != nil {
		return undo.Edits{}, err
	}
	turns := slices.Concat(t.Cleared, t.Turns)
	if from < 0 {
		turns = t.Turns[max(len(t.Turns)-1, 0):]
	} else if from > 0 {
		if err := checkNumber(from, t); err != nil {
			return undo.Edits{}, err
		}
		turns = t.Turns[from-1:]
	}
	work, err := workOf(undo.NewPast(c.stateDir, c.host), turns)
	if err != nil {
		return undo.Edits{}, err
	}
	// The summary after each turn would repeat this.
	if from >= 0 && len(work.Gaps) > 0 {
		c.warn("some changes cannot be shown: " + strings.Join(sorted.Union(work.Gaps), "; "))
	}
	return work.Edits(), nil
}

// Undo takes back the changes of the last turn that has any, and tells the model.
func (c *Conversation) Undo(ctx context.Context, force bool) (undo.Edits, error) {
	t, err := c.Timeline()
	if err != nil {
		return undo.Edits{}, err
	}
	past := undo.NewPast(c.stateDir, c.host)
	for i := range slices.Backward(t.Turns) {
		work, err := workOf(past, t.Turns[i:i+1])
		if err != nil {
			return undo.Edits{}, err
		}
		if !work.IsEmpty() || !t.Turns[i].Undone && c.reviewHasCommitted(t.Turns[i]) {
			return c.revert(ctx, t, &journal.Revert{Turn: i + 1}, force)
		}
	}
	return undo.Edits{}, run.WithKind(run.ErrOptions, errors.New("no turn has changes that are left to undo"))
}

// Rewind takes the files and the conversation back to just before a turn.
func (c *Conversation) Rewind(ctx context.Context, turn int, force bool) (undo.Edits, error) {
	t, err := c.Timeline()
	if err == nil {
		err = checkNumber(turn, t)
	}
	if err != nil {
		return undo.Edits{}, err
	}
	return c.revert(ctx, t, &journal.Revert{Turn: turn, Rewind: true}, force)
}

// revert takes back the turns from event.Turn on. It is work of the run like any other, between two checkpoints, so
// `nestbox diff` and `nestbox undo` need not know of it.
func (c *Conversation) revert(
	ctx context.Context, t transcript.Timeline, event *journal.Revert, force bool,
) (edits undo.Edits, err error) {
	defer c.refresh()
	root, turns := c.chat.Root, t.Turns[event.Turn-1:]
	work, err := workOf(undo.NewPast(c.stateDir, c.host), turns)
	if err != nil {
		return edits, err
	}
	gaps := strings.Join(sorted.Union(work.Gaps), "; ")
	if gaps != "" && !force {
		return edits, run.WithKind(run.ErrConflict, errors.New("nothing was taken back, since not all can be: "+gaps))
	}
	err = c.chat.Do(ctx, func() error {
		done, err := c.revertFiles(ctx, work, turns[0], force)
		if err != nil {
			return err
		}
		edits, event.Left = done.Edits, done.Left
		event.Back, event.Step = len(turns), root.Loop.BeginOutsideStep()
		c.log.Record(journal.Root, event)
		root.Agent.Task = "Take back: " + truncate.Beginning(turns[0].Text)
		stay := sorted.Union(done.Left, work.LastByUser())
		if len(stay) > 0 {
			c.warn("these stay as they are, since they may hold other work: " + truncate.List(stay))
		}
		if event.Rewind {
			err = c.rewindHistory(t, event.Turn)
		} else {
			c.tellUndone(turns[0], diff.Files(done.Changes))
		}
		if len(stay) > 0 || gaps != "" {
			c.chat.Tell(&journal.Note{Text: "[Not all of the changes that the user wanted gone could be taken back, " +
				"so look at a file before you rely on it. " + truncate.List(stay) + "]"})
		}
		return err
	})
	return edits, err
}

func (c *Conversation) revertFiles(
	ctx context.Context, work *undo.Work, first *transcript.Exchange, force bool,
) (undo.Reverted, error) {
	files := c.chat.Root.Files
	if files.Durable().Kind() == mounts.ReadOnly {
		if !work.IsEmpty() && !force {
			return undo.Reverted{}, run.WithKind(run.ErrConflict,
				errors.New("nothing was taken back, since this run is read-only and those turns have changed files"))
		}
		return undo.Reverted{}, nil
	}
	if _, err := c.chat.Supervisor.Executor.Checkpoints.Wait(ctx); err != nil {
		return undo.Reverted{}, err
	}
	options := undo.RevertOptions{Force: force}
	if files.Review() == nil {
		options.RecordMoves = func(moves []gitsync.Move) error {
			return c.log.Append(journal.Root, undo.DescribeMoves(moves))
		}
	}
	done, err := work.Revert(ctx, files.Durable(), options)
	if _, conflict := errors.AsType[undo.ConflictError](err); conflict {
		return done, run.WithKind(run.ErrConflict, err)
	}
	if err == nil && c.reviewHasCommitted(first) {
		if err := files.Review().ResetHead(context.WithoutCancel(ctx), first.Commit); err != nil {
			c.warn("the files are taken back, but the commits of those turns stay: " + err.Error())
		}
	}
	return done, err
}

// reviewHasCommitted reports whether the HEAD of a review has moved since a turn began. Its git directory lasts only as
// long as its run.
func (c *Conversation) reviewHasCommitted(since *transcript.Exchange) bool {
	return since.Commit != "" && since.Parts[0].Run == c.runID && since.Commit != c.chat.Root.ReviewedCommit()
}

func (c *Conversation) rewindHistory(t transcript.Timeline, turn int) error {
	history, notes, images := t.Turns[turn-1].Before()
	if err := c.chat.Replace(journal.HistoryRewound, history, notes, images); err != nil {
		return err
	}
	// Where one undo has covered both turns, the model was told of it only after them.
	if turn > 1 && t.Turns[turn-2].Undone && t.Turns[turn-1].Undone {
		c.tellUndone(t.Turns[turn-2], nil)
	}
	c.restate(t.Turns[turn-1].Dir)
	return nil
}

func (c *Conversation) tellUndone(turn *transcript.Exchange, files []string) {
	text := fmt.Sprintf("[The user has undone all changes to files and commits that were made for %q.",
		truncate.Beginning(turn.Text))
	if len(files) > 0 {
		text += " These are taken back: " + truncate.List(files) + "."
	}
	c.chat.Tell(&journal.Note{Text: text + " Do not make those changes again unless you are asked to.]"})
}

// Describe returns the files of some edits, redacted, and how many ignored ones it leaves out. It may be called at any
// time.
func (c *Conversation) Describe(edits undo.Edits) (files []diff.File, ignored int, err error) {
	return edits.Files(c.host, c.chat.Supervisor.Redactor.String)
}
