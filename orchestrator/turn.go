package orchestrator

import (
	"context"
	"errors"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// Turn gives the root agent a task and returns its answer. A later Turn continues the conversation, also after
// one that was cancelled or failed, as long as Err is nil. In a resumed run, an empty task goes on with the old one.
func (r *Run) Turn(ctx context.Context, text string) (string, error) {
	if r.options.Model == nil {
		return "", optionsError(errors.New("the run has no model"))
	}
	if err := prompt.CheckTask(text); err != nil && (text != "" || r.resumed == nil) {
		return "", optionsError(err)
	}
	return r.turn(ctx, text)
}

func (r *Run) turn(ctx context.Context, text string) (answer string, err error) {
	ctx, stop := r.within(ctx)
	defer stop()
	err = r.recorded(ctx, func() error {
		if r.loop == nil {
			if err := r.startRoot(ctx); err != nil {
				return err
			}
		}
		text = r.redactor.String(text)
		r.record(journal.Root, &journal.TurnStart{Task: text})
		r.root.beginTurn()
		r.root.task = beginning(text)
		answer, err = r.loop.Run(ctx, text)
		r.root.recordResults(r.loop.History)
		if r.root.rest(); !r.options.KeepServices {
			r.root.services.stopAll()
		}
		answer = r.redactor.String(answer)
		r.answer = answer
		r.record(journal.Root, &journal.TurnEnd{Outcome: outcome(answer, err)})
		return err
	})
	return answer, err
}

// survey learns what the prompts say of the place. It waits for the first container, so that a sandbox which
// cannot work costs no tokens.
func (r *Run) survey(ctx context.Context) error {
	err := r.withMasks(ctx, r.root.likelyView().Mounts(), func(mounts []container.Mount) (err error) {
		r.place.info, err = r.sandbox.Probe(ctx, mounts)
		return err
	})
	if err != nil {
		return r.sandboxFailed(ctx, err)
	}
	r.place.instructions = r.redactor.String(r.readInstructions())
	return nil
}

func (r *Run) startRoot(ctx context.Context) error {
	if err := r.survey(ctx); err != nil {
		return err
	}
	start := r.root.startEvent(r.root.space.Kind())
	r.record(journal.Root, start)
	r.loop = &agent.Agent{
		Model: r.root, Tools: []agent.Tool{r.root}, Window: optionsOf(r.root.model).ContextWindow,
		History: []agent.Message{{Role: agent.RoleSystem, Text: start.System}},
	}
	if r.resumed != nil {
		// With the history in it, this journal can be resumed without the one before.
		history := r.resumed.History()
		r.record(journal.Root, &journal.History{Reason: journal.HistoryResumed, Messages: history})
		r.loop.History = append(r.loop.History, history...)
	}
	return nil
}
