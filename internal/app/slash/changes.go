package slash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/orchestrator"
)

// Files sums changes up in one line, such as "2 files (+5 -1): a.go, b.go". It returns "" if there are none.
func Files(changes orchestrator.Changes) string {
	const named = 5
	var parts, names []string
	added, deleted := 0, 0
	for _, file := range changes.Files {
		added, deleted = added+file.Added, deleted+file.Deleted
		names = append(names, strings.ReplaceAll(file.Path, "\n", `\n`))
	}
	if len(names) > named {
		names = append(names[:named-1], fmt.Sprintf("%d more", len(names)-named+1))
	}
	if len(names) > 0 {
		parts = append(parts, fmt.Sprintf("%s (+%d -%d): %s",
			format.Plural(len(changes.Files), "file"), added, deleted, strings.Join(names, ", ")))
	}
	if changes.Ignored > 0 {
		parts = append(parts, format.Plural(changes.Ignored, "ignored file"))
	}
	return strings.Join(parts, ", and ")
}

func (s *Session) diff(ctx context.Context, args string) (Result, error) {
	from, err := strconv.Atoi(args)
	switch {
	case args == "last":
		from = -1
	case args != "" && (err != nil || from < 1):
		return Result{}, usage("/diff, /diff last or /diff TURN")
	}
	changes, err := s.conversation.Diff(ctx, from)
	if err != nil {
		return Result{}, err
	}
	if Files(changes) == "" {
		return text("no files have changed"), nil
	}
	var patch, omitted strings.Builder
	for _, file := range changes.Files {
		patch.WriteString(file.Patch)
		if file.Omitted != "" {
			fmt.Fprintf(&omitted, "\nnot shown: %s (%s, %s)", file.Path, file.Status, file.Omitted)
		}
	}
	return Result{Patch: patch.String(), Text: "changed " + Files(changes) + omitted.String()}, nil
}

// cutForce splits the word force, in either spelling, off the arguments.
func cutForce(args string) (rest string, force bool) {
	words := strings.Fields(args)
	kept := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return w == "force" || w == "--force" })
	return strings.Join(kept, " "), len(kept) < len(words)
}

func withForceHint(err error, line string) error {
	if errors.Is(err, orchestrator.ErrConflict) {
		return fmt.Errorf("%w\n%s force leaves those files as they are, and takes back the rest", err, line)
	}
	return err
}

func (s *Session) undo(ctx context.Context, args string) (Result, error) {
	rest, force := cutForce(args)
	if rest != "" {
		return Result{}, usage("/undo for the last turn, or /rewind for an earlier one")
	}
	changes, err := s.conversation.Undo(ctx, force)
	if err != nil {
		return Result{}, withForceHint(err, "/undo")
	}
	return text("undid the turn%s", restored(changes)), nil
}

func restored(changes orchestrator.Changes) string {
	if files := Files(changes); files != "" {
		return ", and restored " + files
	}
	return "; no file had to change"
}

func (s *Session) rewind(ctx context.Context, args string) (Result, error) {
	turns, err := s.conversation.Turns()
	if err != nil {
		return Result{}, err
	}
	if len(turns) == 0 {
		return Result{}, errors.New("there is no turn to rewind yet")
	}
	if args == "" {
		return listTurns(turns), nil
	}
	rest, force := cutForce(args)
	at := slices.IndexFunc(turns, func(t orchestrator.Turn) bool { return strconv.Itoa(t.Number) == rest })
	if at < 0 {
		return Result{}, fmt.Errorf("there is no turn %q; /rewind lists them", rest)
	}
	changes, err := s.conversation.Rewind(ctx, turns[at].Number, force)
	if err != nil {
		return Result{}, withForceHint(err, "/rewind "+rest)
	}
	result := text("rewound to before turn %s%s", rest, restored(changes))
	result.Draft = Typed(turns[at])
	return result, nil
}

func listTurns(turns []orchestrator.Turn) Result {
	result := Result{Question: "Rewind to before which turn?"}
	for _, turn := range turns {
		label := fmt.Sprintf("%d  %s", turn.Number, firstLine(Typed(turn)))
		result.Text += label + "\n"
		result.Choices = append(result.Choices, Choice{label, fmt.Sprintf("/rewind %d", turn.Number)})
	}
	slices.Reverse(result.Choices)
	result.Text += "/rewind TURN goes back to before that turn"
	return result
}

// Typed returns what was entered to start a turn.
func Typed(turn orchestrator.Turn) string {
	if turn.Shell {
		return "!" + turn.Text
	}
	return turn.Text
}
