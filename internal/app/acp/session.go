package acp

import (
	"context"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/slash"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/orchestrator"
)

// session is a run and what the editor sees of it.
type session struct {
	id   sdk.SessionId
	view *view
	// life ends when the session is being closed.
	life context.Context
	end  context.CancelFunc

	// busy is held while the run is in use.
	busy         sync.Mutex
	run          *orchestrator.Run
	conversation *orchestrator.Conversation
	commands     *slash.Session
}

// start starts the run. A session that has no id yet takes the run's.
func (s *session) start(ctx context.Context, options orchestrator.Options) (err error) {
	options.Events, options.Text, options.KeepServices = s.view, s.view.stream, true
	if s.run, err = orchestrator.Start(ctx, options); err != nil {
		return err
	}
	if s.id == "" {
		s.id = sdk.SessionId(s.run.ID())
	}
	s.conversation = s.run.Converse(orchestrator.Frontend{
		Approve: s.view.approve, Output: s.view.output,
		Edited: func(_ []string, changes orchestrator.Changes) { s.view.edited(changes) },
	})
	s.commands = slash.New(s.conversation)
	return nil
}

func (s *session) close() error {
	s.end()
	s.busy.Lock()
	defer s.busy.Unlock()
	defer s.view.endTurn()
	return s.run.End(s.run.Err())
}

// greet lets the session's updates through, and lists its commands.
func (s *session) greet() {
	s.busy.Lock()
	defer s.busy.Unlock()
	s.open()
}

func (s *session) open() {
	if _, opened := s.view.opened(); opened {
		return
	}
	var offered []sdk.AvailableCommand
	for _, c := range s.commands.Commands() {
		command := sdk.AvailableCommand{Name: c.Name, Description: c.Help}
		if c.Args != "" {
			command.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: c.Args}}
		}
		offered = append(offered, command)
	}
	s.view.open(s.id, sdk.SessionUpdate{
		AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: offered},
	})
}

// replay shows the whole conversation so far.
func (s *session) replay() error {
	s.busy.Lock()
	defer s.busy.Unlock()
	s.open()
	turns, err := s.conversation.Turns()
	for _, turn := range turns {
		if turn.Shell {
			s.view.send(sdk.UpdateUserMessageText(slash.Typed(turn)))
		}
		for _, m := range turn.Messages {
			switch {
			case turn.Shell:
				s.view.finish(s.view.start(turn.Text, sdk.ToolKindExecute), true, m.Text)
			case m.Role == agent.RoleUser:
				s.view.send(sdk.UpdateUserMessageText(m.Text))
			case m.Role == agent.RoleTool:
				s.view.endCall(m.CallID, m.Text)
			default:
				s.view.stream(m.Text)
				s.view.showReply(m)
			}
		}
		s.view.endTurn()
	}
	return err
}

// prompt takes a turn. Every update of it has been sent when it returns.
func (s *session) prompt(ctx context.Context, blocks []sdk.ContentBlock) (sdk.StopReason, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	s.busy.Lock()
	defer s.busy.Unlock()
	if ctx.Err() != nil || s.life.Err() != nil {
		return sdk.StopReasonCancelled, nil
	}
	s.open()
	defer s.view.endTurn()
	defer s.showUsage()
	return s.stopReason(ctx, s.obey(ctx, blocks))
}

func (s *session) obey(ctx context.Context, blocks []sdk.ContentBlock) error {
	m, err := readMessage(blocks, s.view.workspace)
	if err != nil {
		return err
	}
	input, err := s.commands.Parse(m.text)
	switch {
	case err != nil:
		return invalidError{err}
	case input.Command != nil:
		return s.command(ctx, input)
	case input.Script != "":
		return s.shell(ctx, input.Script)
	}
	_, err = s.commands.Send(ctx, m.into(input.Message))
	return err
}

func (s *session) command(ctx context.Context, input slash.Input) error {
	result, err := s.commands.Run(ctx, input)
	if err != nil {
		return err
	}
	if result.Patch != "" {
		s.view.stream(fenced("diff", result.Patch) + "\n")
	}
	s.view.stream(fenced("", result.Text) + "\n")
	return nil
}

func (s *session) shell(ctx context.Context, script string) error {
	s.view.startCall(userCall, script)
	output, code, err := s.conversation.Shell(ctx, script)
	if err != nil {
		return err
	}
	if code != 0 {
		s.view.fail(journal.Root, userCall)
		output = fmt.Sprintf("%s\nexit code %d", strings.TrimRight(output, "\n"), code)
	}
	s.view.endCall(userCall, output)
	return nil
}

func (s *session) showUsage() {
	status := s.conversation.Status()
	if status.Window == 0 {
		return
	}
	usage := &sdk.SessionUsageUpdate{Used: int64(status.Context), Size: int64(status.Window)}
	if status.Total.Priced {
		usage.Cost = &sdk.Cost{Amount: status.Total.Cost, Currency: "USD"}
	}
	s.view.send(sdk.SessionUpdate{UsageUpdate: usage})
}
