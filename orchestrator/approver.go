package orchestrator

import (
	"context"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/approval"
)

// newDesk puts each request for approval to Options.Ask. It returns nil if there is nobody to ask.
func newDesk(
	ask func(context.Context, string) (string, error), redactor *redact.Redactor, log *journal.Writer,
) *approval.Desk {
	if ask == nil {
		return nil
	}
	return approval.NewDesk(approval.ByLine(func(ctx context.Context, question string) (string, error) {
		if err := log.Flush(ctx); err != nil {
			return "", err
		}
		return ask(ctx, redactor.String(question))
	}))
}
