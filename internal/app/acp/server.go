// Package acp serves the Agent Client Protocol, through which an editor drives a conversation. Each session is one run.
// The editor's file and terminal methods would bypass the sandbox, so no session can reach them: see editor.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/internal/base/version"
	"github.com/nestbox/nestbox/orchestrator"
)

// maxSessions bounds the runs that one editor holds open.
const maxSessions = 64

// Configure reads the settings of a workspace. fallbackModel is for those that choose no model. It is called from one
// goroutine at a time.
type Configure func(workspace, fallbackModel string) (Setup, error)

// Setup is what the settings give a session.
type Setup struct {
	Options  orchestrator.Options
	Warnings []string
}

// editor is all that a session can ask of the client.
type editor interface {
	SessionUpdate(context.Context, sdk.SessionNotification) error
	RequestPermission(context.Context, sdk.RequestPermissionRequest) (sdk.RequestPermissionResponse, error)
}

// server is the sdk.Agent.
type server struct {
	unsupported
	configure Configure
	// life ends when the editor leaves.
	life context.Context

	// opening is held while a session is opened or all are closed. It guards editor.
	opening sync.Mutex
	editor  editor

	mu       sync.Mutex
	sessions map[sdk.SessionId]*session
}

// Serve talks to an editor until its input or ctx ends, and then ends every run.
func Serve(ctx context.Context, in io.Reader, out io.Writer, configure Configure) error {
	life, leave := context.WithCancel(ctx)
	s := &server{configure: configure, life: life, sessions: map[sdk.SessionId]*session{}}
	s.opening.Lock()
	wire := newWire(in, out)
	connection := sdk.NewAgentSideConnection(s, wire, wire)
	s.editor = connection
	s.opening.Unlock()
	var errs []error
	select {
	case <-connection.Done():
		errs = append(errs, wire.failure)
	case <-ctx.Done():
	}
	leave()

	s.opening.Lock()
	defer s.opening.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	errs = append(errs, context.Cause(ctx))
	for _, open := range s.sessions {
		errs = append(errs, open.close())
	}
	clear(s.sessions)
	return errors.Join(errs...)
}

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "nestbox", Version: version.String()},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:         true,
			PromptCapabilities:  sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:     sdk.McpCapabilities{Http: true},
			SessionCapabilities: sdk.SessionCapabilities{Close: &sdk.SessionCloseCapabilities{}},
		},
	}, nil
}

func (s *server) NewSession(ctx context.Context, req sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	opened, err := s.open(ctx, sessionRequest{workspace: req.Cwd, servers: req.McpServers})
	if err != nil {
		return sdk.NewSessionResponse{}, requestError(err)
	}
	// An editor drops the updates of a session whose id it has not got yet. ctx ends once the response is sent.
	context.AfterFunc(ctx, opened.greet)
	return sdk.NewSessionResponse{SessionId: opened.id}, nil
}

func (s *server) LoadSession(ctx context.Context, req sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	opened, err := s.open(ctx, sessionRequest{id: req.SessionId, workspace: req.Cwd, servers: req.McpServers})
	if err == nil {
		err = opened.replay()
	}
	return sdk.LoadSessionResponse{}, requestError(err)
}

func (s *server) Prompt(ctx context.Context, req sdk.PromptRequest) (sdk.PromptResponse, error) {
	s.mu.Lock()
	open := s.sessions[req.SessionId]
	s.mu.Unlock()
	if open == nil {
		return sdk.PromptResponse{}, requestError(invalid("there is no open session %q; load it first", req.SessionId))
	}
	reason, err := open.prompt(ctx, req.Prompt)
	return sdk.PromptResponse{StopReason: reason}, requestError(err)
}

// Cancel has nothing left to do, since the SDK has ended the context of the prompt.
func (s *server) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (s *server) CloseSession(_ context.Context, req sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	return sdk.CloseSessionResponse{}, requestError(s.close(req.SessionId))
}

func (s *server) close(id sdk.SessionId) error {
	s.mu.Lock()
	open := s.sessions[id]
	delete(s.sessions, id)
	s.mu.Unlock()
	if open == nil {
		return nil
	}
	return open.close()
}

// sessionRequest asks for a new session or, if it has an id, for an earlier one.
type sessionRequest struct {
	id        sdk.SessionId
	workspace string
	servers   []sdk.McpServer
}

func (s *server) open(ctx context.Context, req sessionRequest) (*session, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if !filepath.IsAbs(req.workspace) {
		return nil, invalid("cwd must be an absolute path, and %q is none", req.workspace)
	}
	if err := errors.Join(s.life.Err(), s.close(req.id)); err != nil {
		return nil, err
	}
	if s.count() >= maxSessions {
		return nil, fmt.Errorf("%d sessions are open; close one, or restart the agent", maxSessions)
	}
	setup, err := s.setup(req)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	opened := &session{id: req.id, view: newView(s.editor, req.workspace)}
	for _, warning := range setup.Warnings {
		opened.view.notice(warning)
	}
	if err := opened.start(ctx, setup.Options); err != nil {
		return nil, err
	}
	opened.life, opened.end = context.WithCancel(s.life)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[opened.id] = opened
	return opened, nil
}

func (s *server) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

func (s *server) setup(req sessionRequest) (setup Setup, err error) {
	var earlier recording
	if req.id != "" {
		if earlier, err = findRecording(req.id, req.workspace); err != nil {
			return setup, err
		}
	}
	if setup, err = s.configure(req.workspace, earlier.model); err != nil {
		return setup, err
	}
	// The flags of the editor's command were not typed for this session, so they loosen nothing.
	setup.Options.Resume, setup.Options.Overrides = earlier.journal, orchestrator.Overrides{}
	setup.Warnings = append(setup.Warnings, addServers(&setup.Options, req.servers)...)
	return setup, nil
}
