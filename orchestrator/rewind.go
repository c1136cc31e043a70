package orchestrator

import (
	"context"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/run/undo"
)

// Turn is a task of a conversation with all that followed, or a command of the user's own.
type Turn struct {
	// Number counts from 1.
	Number int
	// Text is the task as it was typed, or the script of a Shell.
	Text          string
	Shell, Undone bool
	// Messages are all that was said, even if the model now has only a summary. Their pictures have no Data. A Shell
	// has one message, with its output.
	Messages []agent.Message
}

// Changes are changes to the workspace's files.
type Changes struct {
	Files []FileChange
	// Ignored counts the further files that git ignores, such as build output.
	Ignored int
}

// FileChange is the change to one file.
type FileChange struct {
	// Path is from the workspace's root. Status is "added", "changed" or "deleted".
	Path, Status string
	// Added and Deleted count lines.
	Added, Deleted int
	// Old and New are the whole texts, redacted, and Patch is the difference in git's format.
	Old, New, Patch string
	// Omitted says why those are empty: "binary", "secret" or "too large".
	Omitted string
}

// Turns returns the conversation's turns in order, those from before a resume too. It leaves out those that were
// rewound or cleared.
func (c *Conversation) Turns() (turns []Turn, err error) {
	timeline, err := c.inner.Timeline()
	for i, e := range timeline.Turns {
		turns = append(turns, Turn{
			Number: i + 1, Text: e.Text, Shell: e.Shell, Undone: e.Undone, Messages: e.Messages(),
		})
	}
	return turns, err
}

// Diff returns what the turns from that Number on have changed, but for those that are undone. 0 stands for all turns,
// and -1 for the last.
func (c *Conversation) Diff(ctx context.Context, fromTurn int) (_ Changes, err error) {
	_, done := c.run.call(ctx)
	defer done(&err)
	return c.describe(c.inner.Diff(fromTurn))
}

// Undo takes back the files and the commits of the last turn that has changed any and is not undone yet. The model is
// told. It returns what it has written.
//
// What others have changed since stays, within a file too. Where both cannot be had, it changes nothing and returns an
// ErrConflict that names the files. With force it leaves those as they are, and takes back the rest.
func (c *Conversation) Undo(ctx context.Context, force bool) (_ Changes, err error) {
	ctx, done := c.run.call(ctx)
	defer done(&err)
	return c.describe(c.inner.Undo(ctx, force))
}

// Rewind takes the files, the commits and the conversation back to just before a turn. It is otherwise like Undo.
func (c *Conversation) Rewind(ctx context.Context, turn int, force bool) (_ Changes, err error) {
	ctx, done := c.run.call(ctx)
	defer done(&err)
	return c.describe(c.inner.Rewind(ctx, turn, force))
}

// describe passes on the error that came with the edits.
func (c *Conversation) describe(edits undo.Edits, err error) (changes Changes, _ error) {
	if err != nil || len(edits.Changes) == 0 {
		return changes, err
	}
	files, ignored, err := c.inner.Describe(edits)
	changes.Ignored = ignored
	for _, file := range files {
		changes.Files = append(changes.Files, FileChange(file))
	}
	return changes, err
}
