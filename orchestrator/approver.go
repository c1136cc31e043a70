package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run"
)

// lineApprover words each request for approval as a question to Options.Ask, and reads the line that is typed.
type lineApprover struct {
	ask      func(ctx context.Context, question string) (string, error)
	redactor *redact.Redactor
	log      *journal.Writer
}

// newApprover returns nil if there is nobody to ask.
func newApprover(
	ask func(context.Context, string) (string, error), redactor *redact.Redactor, log *journal.Writer,
) run.Approver {
	if ask == nil {
		return nil
	}
	return lineApprover{ask, redactor, log}
}

func (a lineApprover) Approve(ctx context.Context, request run.ApprovalRequest) (bool, error) {
	if err := a.log.Flush(ctx); err != nil {
		return false, err
	}
	text, consents := question(request)
	line, err := a.ask(ctx, a.redactor.String(text))
	return err == nil && slices.Contains(consents, strings.ToLower(line)), err
}

// question returns what to show, and the lines that give consent.
func question(r run.ApprovalRequest) (text string, consents []string) {
	if r.Host != "" {
		return fmt.Sprintf("A command of %s wants to connect to %s. Allow that for the rest of the run? [y/N]",
			r.Agent, r.Host), []string{"y", "yes"}
	}
	// Nothing of the model's starts a line. The rating comes last, where no long command can push it away.
	indent := func(text string) string { return strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    ") }
	text = fmt.Sprintf("\nIn %s, %s wants to run:\n    %s\n", indent(r.Dir), r.Agent, indent(r.Command))
	if r.Explanation != "" {
		text += "It says: " + indent(r.Explanation) + "\n"
	}
	text += fmt.Sprintf("Risk %s: %s\n", r.Rating.Tier, indent(strings.Join(r.Rating.Reasons, "; ")))
	if r.Rating.Tier >= risk.High {
		return text + "Type yes to run it:", []string{"yes"}
	}
	return text + "Enter runs it, n refuses:", []string{"", "y", "yes"}
}
