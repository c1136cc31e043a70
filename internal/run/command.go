package run

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/run/service"
)

// Origin says who chose a command.
type Origin int

const (
	// FromModel is a call of the bash tool.
	FromModel Origin = iota
	// FromAsk is the one command that a model has proposed for `ask`.
	FromAsk
	// FromFile is a row of the user's file of tasks.
	FromFile
	// FromUser was typed after `exec`.
	FromUser
	// FromCheck is the command that the user has given to --until.
	FromCheck
	// FromPrompt was typed in a conversation, whose model reads its output.
	FromPrompt
	// FromSettings is a service or an MCP server that the user has listed.
	FromSettings
	// FromEnvironment prepares the project's environment.
	FromEnvironment
)

// treatment is how the Executor treats the commands of an Origin.
type treatment struct {
	// trusted commands are not rated, and their output is not redacted, logged or limited.
	trusted bool
	// unrated commands are not rated either, but their output is treated like any other.
	unrated bool
	// foreground commands have a /tmp and a $HOME of their own, and published ports reach them.
	foreground bool
	// shown commands write to the user's own streams, where the events so far must come first.
	shown bool
	// keepsServices is for commands that are followed by others, which can use their services.
	keepsServices bool
}

func (o Origin) treatment() treatment {
	return [...]treatment{
		FromModel:       {keepsServices: true},
		FromAsk:         {shown: true},
		FromFile:        {},
		FromUser:        {trusted: true, foreground: true, shown: true},
		FromPrompt:      {unrated: true, keepsServices: true},
		FromCheck:       {unrated: true},
		FromSettings:    {unrated: true},
		FromEnvironment: {unrated: true, keepsServices: true},
	}[o]
}

// Command is a command from any Origin.
type Command struct {
	Origin Origin
	// Spec holds the command, its streams and any variables of its own. The Executor adds all that decides what the
	// command can do.
	Spec container.Spec
	// Call is the id of the model's call, if the command is one.
	Call string
	// Intent and Explanation are for the record and for the person who approves. Risk is the tier that the model gives
	// the command, if any.
	Intent, Explanation, Risk string
	// Ports are added to the command's Grant, and to those of its services.
	Ports map[uint16]PortHandler
	// Stage is for the Origin FromEnvironment.
	Stage Stage

	// programs are as in Gateway.
	programs map[string]string
	// advisor is set if a model reads how the command ends, and not a person.
	advisor *advisor
	// check marks the command of a Check, whoever chose it. Its Spec may have a Timeout of its own.
	check bool
	// spawn, if set, lets the command start subagents.
	spawn func(ctx context.Context, caller *execution, request *container.Request, spawn rpc.Spawn) rpc.Answer
	// resignation, if set, lets the command give up its agent's task.
	resignation *resignation
	// gallery, if set, lets the command show pictures to its model.
	gallery *gallery
	// service is set for one, and starter is then the decision on the command that started it.
	service *service.Service
	starter *decision
	// listed is set for a service that runs in an image of its own.
	listed *listedInstance
}

// text is the command as the journal has it.
func (c Command) text() string { return cmp.Or(quoteArgv(c.Spec.Argv), c.Spec.Script) }

func (c Command) serviceName() string {
	if c.service == nil {
		return ""
	}
	if c.listed != nil {
		return c.listed.recordedName
	}
	return c.service.Name
}

func quoteArgv(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		var err error
		if words[i], err = syntax.Quote(arg, syntax.LangBash); err != nil {
			words[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(words, " ")
}

// CancelOnError returns a writer that calls cancel when a write to w fails, and nil for a nil w. It is for the user's
// own streams: a closed stdout stops the command, and is no failure of the sandbox.
func CancelOnError(w io.Writer, cancel context.CancelCauseFunc) io.Writer {
	if w == nil {
		return nil
	}
	return cancellingWriter{w, cancel}
}

type cancellingWriter struct {
	w      io.Writer
	cancel context.CancelCauseFunc
}

func (c cancellingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if err != nil {
		c.cancel(err)
	}
	return n, err
}
