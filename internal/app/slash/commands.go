package slash

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/orchestrator"
)

func builtIn() []Command {
	return []Command{
		{Name: "help", Help: "list the commands", Anytime: true, run: (*Session).help},
		{Name: "diff", Args: "[TURN|last]", Help: "show the changes so far, or from a turn on", run: (*Session).diff},
		{Name: "undo", Args: "[force]", Help: "take back the last turn's changes", run: (*Session).undo},
		{
			Name: "rewind", Args: "[TURN] [force]", Help: "put files and conversation back to before a turn",
			run: (*Session).rewind,
		},
		{Name: "cost", Help: "show tokens, cost and how full the context is", Anytime: true, run: (*Session).cost},
		{Name: "model", Args: "[NAME]", Help: "show the model, or change it", run: (*Session).model},
		{Name: "compact", Args: "[FOCUS]", Help: "replace the conversation by a summary", run: (*Session).compact},
		{Name: "clear", Help: "forget the conversation, and keep the files", run: (*Session).clear},
		{Name: "allow", Args: "HOST", Help: "let commands reach a host", run: (*Session).allow},
		{Name: "until", Args: "[COMMAND|off]", Help: "check each answer with a command", run: (*Session).until},
		{Name: "remember", Args: "TEXT", Help: "add a note that every later run gets", run: (*Session).remember},
	}
}

func text(form string, args ...any) Result { return Result{Text: fmt.Sprintf(form, args...)} }

func (s *Session) help(context.Context, string) (Result, error) {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, c := range s.Commands() {
		fmt.Fprintf(table, "/%s %s\t%s\n", c.Name, c.Args, firstLine(c.Help))
	}
	fmt.Fprintln(table, "@PATH\tattach a file, a directory or a picture")
	fmt.Fprint(table, "!COMMAND\trun it in the sandbox, and let the model see it")
	err := table.Flush()
	return Result{Text: out.String()}, err
}

func (s *Session) cost(context.Context, string) (Result, error) {
	status := s.conversation.Status()
	result := text("turn:    %s\nin all:  %s", format.Spent(status.Turn), format.Spent(status.Total))
	if status.Context > 0 {
		result.Text += "\ncontext: " + format.Plural(status.Context, "token") + Share(status, ", %d%% of %s")
	}
	if !status.Total.Priced && status.Total.TotalTokens > 0 {
		result.Text += "\nThe price of " + status.Model + " is not known; the setting `prices` gives it."
	}
	return result, nil
}

// Share formats the percentage of the context window that is used and that window's size. If the size is not known,
// it returns "".
func Share(status orchestrator.Status, form string) string {
	if status.Window <= 0 {
		return ""
	}
	window := strings.Replace(format.Count(status.Window), ".0", "", 1)
	return fmt.Sprintf(form, (100*status.Context+status.Window-1)/status.Window, window)
}

func (s *Session) model(_ context.Context, name string) (Result, error) {
	if len(strings.Fields(name)) > 1 {
		return Result{}, usage("/model NAME")
	}
	if name != "" {
		if err := s.conversation.SetModel(name); err != nil {
			return Result{}, err
		}
	}
	return text("the model is %s", s.conversation.Status().Model), nil
}

func (s *Session) compact(ctx context.Context, focus string) (Result, error) {
	before := s.conversation.Status().Context
	if err := s.conversation.Compact(ctx, focus); err != nil {
		return Result{}, err
	}
	if after := s.conversation.Status().Context; after > 0 && after < before {
		return text("compacted the conversation from %d to about %d tokens", before, after), nil
	}
	return text("compacted the conversation"), nil
}

func (s *Session) clear(context.Context, string) (Result, error) {
	if err := s.conversation.Clear(); err != nil {
		return Result{}, err
	}
	return text("cleared the conversation; the files are as they were"), nil
}

func (s *Session) allow(_ context.Context, host string) (Result, error) {
	if host == "" {
		return Result{}, usage("/allow HOST")
	}
	if err := s.conversation.Allow(host); err != nil {
		return Result{}, err
	}
	return text("commands may reach %s for the rest of the run", host), nil
}

func (s *Session) until(_ context.Context, command string) (Result, error) {
	if command != "" {
		if command == "off" {
			command = ""
		}
		if err := s.conversation.Until(command); err != nil {
			return Result{}, err
		}
	}
	if check := s.conversation.Status().Until; check != "" {
		return text("each answer must now pass: %s\n/until off removes the check", check), nil
	}
	return text("there is no check; /until COMMAND sets one"), nil
}

func (s *Session) remember(_ context.Context, note string) (Result, error) {
	path, forModel, err := Remember(note)
	if err != nil {
		return Result{}, err
	}
	s.notes += forModel
	return text("remembered in %s", path), nil
}

// Remember saves a note. It returns the file, and the text to add to the next message so that the model learns of it.
func Remember(note string) (path, forModel string, err error) {
	if note == "" {
		return "", "", usage("/remember TEXT")
	}
	if path, err = config.AddNote(note); err != nil {
		return "", "", err
	}
	return path, "\n\nA new standing note of the user's: " + note, nil
}

func firstLine(text string) string {
	const limit = 100
	line, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if cut := fmt.Sprintf("%.*s", limit, line); more || cut != line {
		return cut + "…"
	}
	return line
}
