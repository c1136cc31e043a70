// Package slash reads what a person enters in a conversation: a message with @paths, a !command, a /command, or a skill
// by its name. It knows no terminal, so that every front end offers the same commands.
package slash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/nestbox/nestbox/internal/base/suggest"
	"github.com/nestbox/nestbox/orchestrator"
)

// Command is a row of the table of commands.
type Command struct {
	// Name has no slash. Args shows its arguments, and is "" if it takes none.
	Name, Args, Help string
	// Anytime marks a command that only reads what is in memory, and so may run during a turn.
	Anytime bool
	// run is nil for a skill.
	run func(s *Session, ctx context.Context, args string) (Result, error)
}

// Result is what a command has to show. None of it is escaped for a terminal.
type Result struct {
	// Text is plain, and may be aligned in columns.
	Text string
	// Patch is a unified diff.
	Patch string
	// Draft is a message that was taken back, for the user to edit.
	Draft string
	// Choices are what Text lists, for a front end that can offer a menu. Question is its title.
	Question string
	Choices  []Choice
}

// Choice is an entry of a menu, and the line that it stands for.
type Choice struct{ Label, Line string }

// Session runs commands on a conversation.
type Session struct {
	conversation *orchestrator.Conversation
	// notes go with the next message, since a change to the system prompt would invalidate the provider's cache.
	notes string
}

// New returns a Session.
func New(conversation *orchestrator.Conversation) *Session {
	return &Session{conversation: conversation}
}

// Commands returns the built-in commands, and then the skills whose names those leave free.
func (s *Session) Commands() []Command {
	commands := builtIn()
	for _, skill := range s.conversation.Skills() {
		if !slices.ContainsFunc(commands, func(c Command) bool { return c.Name == skill.Name }) {
			help := strings.Join(strings.Fields(skill.Description), " ")
			commands = append(commands, Command{Name: skill.Name, Args: "[TEXT]", Help: help})
		}
	}
	return commands
}

// Input is a line that has been understood. It is a command, a script, or else a message.
type Input struct {
	Command *Command
	Args    string
	Script  string
	Message orchestrator.Message
}

// IsMessage reports whether the input is for the model.
func (in Input) IsMessage() bool { return in.Command == nil && in.Script == "" }

// Parse reads what was entered. It fails for a command that does not exist, or that takes no arguments and has some.
func (s *Session) Parse(line string) (Input, error) { return parse(line, s.Commands()) }

func parse(line string, commands []Command) (Input, error) {
	if script, found := strings.CutPrefix(line, "!"); found {
		if strings.TrimSpace(script) == "" {
			return Input{}, usage("!COMMAND")
		}
		return Input{Script: strings.TrimSpace(script)}, nil
	}
	message := Input{Message: orchestrator.Message{Text: line, Paths: Mentions(line)}}
	word, args := line, ""
	if at := strings.IndexFunc(line, unicode.IsSpace); at >= 0 {
		word, args = line[:at], strings.TrimSpace(line[at:])
	}
	name, slashed := strings.CutPrefix(word, "/")
	if name == "" && args == "" || name == "?" {
		name = "help"
	}
	at := slices.IndexFunc(commands, func(c Command) bool { return strings.EqualFold(c.Name, name) })
	switch {
	case !slashed, at < 0 && isPath(word):
		return message, nil
	case at < 0:
		return Input{}, unknown(word, commands)
	case commands[at].run == nil:
		message.Message.Text, message.Message.Skill = args, commands[at].Name
		return message, nil
	case commands[at].Args == "" && args != "":
		return Input{}, fmt.Errorf("%s takes no arguments; %s", word, asTask)
	}
	return Input{Command: &commands[at], Args: args}, nil
}

const asTask = "to send such a line to the model, start it with a space"

// isPath reports whether a word that starts with a slash cannot be meant as a command.
func isPath(word string) bool {
	inName := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' }
	_, err := os.Lstat(word)
	return err == nil || strings.TrimFunc(word[1:], inName) != ""
}

func unknown(word string, commands []Command) error {
	var names []string
	for _, c := range commands {
		names = append(names, "/"+c.Name)
	}
	meant := suggest.Closest(word, names)
	if at := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, word) }); at >= 0 {
		meant = names[at]
	}
	if meant != "" {
		return fmt.Errorf("there is no %s; did you mean %s?", word, meant)
	}
	return fmt.Errorf("there is no %s; /help lists the commands, and %s", word, asTask)
}

// ErrUsage begins the error of a command whose arguments are wrong.
var ErrUsage = errors.New("write")

func usage(form string) error { return fmt.Errorf("%w %s", ErrUsage, form) }

// Run runs the command of an input. Like a turn, it must not overlap another, unless it is marked Anytime.
func (s *Session) Run(ctx context.Context, in Input) (Result, error) {
	return in.Command.run(s, ctx, in.Args)
}

// Send takes a turn, and tells the model of the notes that were added since the last one.
func (s *Session) Send(ctx context.Context, m orchestrator.Message) (answer string, err error) {
	m.Text, s.notes = m.Text+s.notes, ""
	return s.conversation.Send(ctx, m)
}

// Line returns what a person would enter for a message.
func Line(m orchestrator.Message) string {
	if m.Skill == "" {
		return m.Text
	}
	return strings.TrimSpace("/" + m.Skill + " " + m.Text)
}
