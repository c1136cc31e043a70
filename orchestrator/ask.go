package orchestrator

import (
	"context"
	"io"

	"github.com/nestbox/nestbox/internal/run/ask"
	"github.com/nestbox/nestbox/sandbox"
)

// AskOptions says how Ask works. Calls that are given the same AskOptions are one conversation.
type AskOptions struct {
	// DryRun writes the command to Stdout and runs nothing. NoExplain skips the model's reading of the output.
	// ListFiles sends the model the names in the current directory.
	DryRun, NoExplain, ListFiles bool
	// MaxLength bounds a command's characters, unless it is zero.
	MaxLength int
	// Save names a saved command to write once a command has succeeded. Saved names one to run, with no model.
	Save, Saved string
	// Elsewhere, if set, is the user's directory, in whose place the run has an empty workspace. The model is told.
	Elsewhere string
	// The streams are the command's, and may be nil. Its output is redacted.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Say, if set, gets the lines that are meant for a person. They quote the model, so they may hold any character.
	Say func(text string)

	conversation ask.Conversation
}

// Ask turns a request into one command and runs it under the policy. A command that fails is corrected twice at
// most, and the Result is that of the last. It is an error when the last one proposed does not run, but in a dry run.
func (r *Run) Ask(ctx context.Context, request string, options *AskOptions) (_ sandbox.Result, err error) {
	ctx, done := r.call(ctx)
	defer done(&err)
	result, err := options.conversation.Ask(ctx, r.supervisor, r.root, ask.Request{
		Text: request, DryRun: options.DryRun, NoExplain: options.NoExplain, ListFiles: options.ListFiles,
		MaxLength: options.MaxLength, Save: options.Save, Saved: options.Saved, Elsewhere: options.Elsewhere,
		Stdin: options.Stdin, Stdout: options.Stdout, Stderr: options.Stderr, Say: afterEvents(r.log, options.Say),
	})
	return publicResult(result), err
}
