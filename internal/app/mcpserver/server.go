// Package mcpserver serves a run's tools in the Model Context Protocol, over a pair of streams.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/version"
)

// heartbeat is the time between progress notifications. Some clients give up on a silent call after a minute.
const heartbeat = 10 * time.Second

var (
	errCancelled = fmt.Errorf("the client withdrew the call (%w)", context.Canceled)
	errLeft      = fmt.Errorf("the client has left (%w)", context.Canceled)
)

// Call runs a tool with arguments in JSON. It is called concurrently, and must return soon after ctx ends.
type Call func(ctx context.Context, name, arguments string) (agent.Result, error)

// Open starts a run, calls serve with its tools, and ends it. ctx has ended by the time that serve returns.
type Open func(ctx context.Context, serve func(Call) error) error

// session is the state of one client's connection.
type session struct {
	// life ends with the session, and with it every call.
	life context.Context
	// wanted carries a call's request to open the run: a channel that gets the error if the run does not start.
	wanted chan chan error
	// ready is closed when call is set.
	ready chan struct{}
	call  Call
	// working is held for reading by each call under way.
	working sync.RWMutex
}

// Serve answers a client until it leaves, which is no error, or ctx ends. The run is opened by the first call: clients
// allow a server only seconds to start, and start many that they never use. If that fails, the next call tries again.
func Serve(ctx context.Context, in io.ReadCloser, out io.WriteCloser, offer Offer, open Open) error {
	life, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &session{life: life, wanted: make(chan chan error), ready: make(chan struct{})}
	server := sdk.NewServer(&sdk.Implementation{Name: "nestbox", Version: version.String()}, &sdk.ServerOptions{
		Instructions: offer.instructions(), Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	for _, tool := range offer.tools() {
		server.AddTool(tool, s.handle)
	}
	go func() {
		err := server.Run(life, &sdk.IOTransport{Reader: in, Writer: out})
		if err == nil || errors.Is(err, syscall.EPIPE) {
			stop(errLeft)
		} else {
			stop(fmt.Errorf("the MCP session broke off: %w; stdin must hold one JSON-RPC message a line", err))
		}
	}()
	for {
		select {
		case <-life.Done():
			return s.reason()
		case failed := <-s.wanted:
			err := open(life, s.serve)
			if s.call != nil {
				return err
			}
			failed <- err
		}
	}
}

func (s *session) serve(call Call) error {
	s.call = call
	close(s.ready)
	<-s.life.Done()
	// Waiting for the SDK instead would hang on a client that has stopped reading.
	s.working.Lock()
	defer s.working.Unlock()
	return s.reason()
}

func (s *session) reason() error {
	if err := context.Cause(s.life); !errors.Is(err, errLeft) {
		return err
	}
	return nil
}

// awaitRun returns when the run is open or ctx has ended, or with the reason why it did not start.
func (s *session) awaitRun(ctx context.Context) error {
	for wanted, failed := s.wanted, make(chan error, 1); ; {
		select {
		case wanted <- failed:
			wanted = nil
		case err := <-failed:
			return fmt.Errorf("nothing was run, because nestbox cannot start: %w", err)
		case <-s.ready:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *session) handle(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	defer reportProgress(ctx, request)()
	// The call gets a context of its own, since the SDK's causes, such as the end of stdin, would be recorded as
	// failures of the command.
	callCtx, cancel := context.WithCancelCause(s.life)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { cancel(errCancelled) })()

	result, err := s.run(callCtx, request.Params)
	text := result.Text
	if err != nil && !strings.Contains(text, err.Error()) {
		text = strings.TrimLeft(text+"\n"+err.Error(), "\n")
	}
	content := []sdk.Content{&sdk.TextContent{Text: text}}
	for _, image := range result.Images {
		content = append(content, &sdk.ImageContent{MIMEType: image.MediaType, Data: image.Data})
	}
	return &sdk.CallToolResult{Content: content, IsError: err != nil}, nil
}

func (s *session) run(ctx context.Context, params *sdk.CallToolParamsRaw) (agent.Result, error) {
	if err := s.awaitRun(ctx); err != nil {
		return agent.Result{}, err
	}
	s.working.RLock()
	defer s.working.RUnlock()
	if ctx.Err() != nil || s.life.Err() != nil {
		return agent.Result{}, errCancelled
	}
	if len(params.Arguments) == 0 {
		return s.call(ctx, params.Name, "{}")
	}
	return s.call(ctx, params.Name, string(params.Arguments))
}

func reportProgress(ctx context.Context, request *sdk.CallToolRequest) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	token := request.Params.GetProgressToken()
	if token == nil {
		return stop
	}
	go func() {
		for waited := heartbeat; ; waited += heartbeat {
			select {
			case <-ctx.Done():
				return
			case <-time.After(heartbeat):
			}
			// If the client cannot be reached, the session ends anyway.
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
				ProgressToken: token, Progress: waited.Seconds(),
				Message: fmt.Sprintf("still at work after %v", waited),
			})
		}
	}()
	return stop
}
