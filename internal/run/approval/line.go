package approval

import (
	"context"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/risk"
)

// ByLine returns a Person who reads a question and types a line.
func ByLine(ask func(ctx context.Context, question string) (string, error)) Person {
	return func(ctx context.Context, request Request) (Verdict, error) {
		line, err := ask(ctx, question(request))
		return verdictOf(request, line), err
	}
}

func question(r Request) string {
	who := "subagent " + r.Agent
	if r.Agent == journal.Root {
		who = "the root agent"
	}
	if r.Host != "" {
		return fmt.Sprintf("A command of %s wants to connect to %s. Allow that for the rest of the run? [y/N]",
			who, r.Host)
	}
	// Nothing of the model's starts a line. The rating comes last, where no long command can push it away.
	indent := func(text string) string { return strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    ") }
	text := fmt.Sprintf("\nIn %s, %s wants to run:\n    %s\n", indent(r.Dir), who, indent(r.Command))
	if r.Explanation != "" {
		text += "It says: " + indent(r.Explanation) + "\n"
	}
	text += fmt.Sprintf("Risk %s: %s\n", r.Rating.Tier, indent(strings.Join(r.Rating.Reasons, "; ")))
	if len(r.Kinds) > 0 {
		text += `"always" allows for the rest of the run: ` + indent(strings.Join(r.Kinds, "; ")) + "\n"
	}
	text += `"no, REASON" tells the model why not.` + "\n"
	if r.Rating.Tier >= risk.High {
		return text + "Type yes to run it:"
	}
	return text + "Enter runs it, n refuses:"
}

// verdictOf takes only a whole word as consent to a high risk. What follows a no is the reason.
func verdictOf(r Request, line string) Verdict {
	high := r.Rating.Tier >= risk.High
	switch strings.ToLower(line) {
	case "yes":
		return Verdict{Allow: true}
	case "y":
		return Verdict{Allow: !high}
	case "":
		return Verdict{Allow: !high && r.Host == ""}
	case "always":
		return Verdict{Allow: len(r.Kinds) > 0 || r.Host != "", Always: true}
	case "a":
		return Verdict{Allow: len(r.Kinds) > 0 && !high, Always: true}
	}
	const separators = " \t,.:;!-"
	end := strings.IndexAny(line+" ", separators)
	if word := strings.ToLower(line[:end]); word == "n" || word == "no" {
		line = strings.TrimLeft(line[end:], " \t,.:;!")
	}
	return Verdict{Reason: line}
}
