package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/service"
)

const (
	// ServicePrefix starts the name under which a local server runs.
	ServicePrefix = "mcp-"
	// failureLines is how much of its log an error shows.
	failureLines = 20
	// endGrace is how long the end of a server's process may lag behind that of its session.
	endGrace = 250 * time.Millisecond
)

// connectLocal starts a server as a service, and opens a session on its stdin and stdout.
func (c *connection) connectLocal(ctx context.Context, caller Caller, server Server) (err error) {
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	launch := caller.Launch(server, stdin, func(log io.Writer) io.Writer { return &messages{client: stdout, log: log} })
	run := launch.Run
	launch.Run = func(ctx context.Context, one *service.Service, started func(container.Link)) string {
		defer stdin.Close()
		defer stdout.Close()
		return run(ctx, one, started)
	}
	if c.process, err = caller.Services.Start(ctx, ServicePrefix+server.Name, launch); err != nil {
		return err
	}
	if c.session, err = server.Connect(ctx, stdio{fromServer, toServer}, nil); err != nil {
		_ = fromServer.Close()
		c.endProcess()
		err = c.withLog(err)
	}
	return err
}

// endProcess follows the end of a session.
func (c *connection) endProcess() {
	c.broken.Store(!c.process.AwaitEnd(endGrace))
	c.process.Close()
}

func (c *connection) withLog(err error) error {
	// If nestbox has stopped it for a broken session, err says more.
	if ending := c.process.Ending(); ending != "" && !c.broken.Load() {
		err = errors.New("the server " + ending)
	}
	if log := strings.TrimSpace(c.process.Log.Tail(failureLines)); log != "" {
		return fmt.Errorf("%w. Its output ends:\n%s", err, log)
	}
	return err
}

// stdio is the client's end of a server's streams.
type stdio struct {
	*io.PipeReader
	*io.PipeWriter
}

func (s stdio) Close() error { return errors.Join(s.PipeReader.Close(), s.PipeWriter.Close()) }

// messages passes on the lines of a server's stdout that can be messages. The others go to its log: many a server, or
// the package manager that starts it, prints there, which would end the session.
type messages struct {
	client, log io.Writer
	// line takes the rest of the current line, and is nil at the start of one.
	line io.Writer
}

// Write never fails, since that would count as a failure of the sandbox.
func (m *messages) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if m.line == nil && part[0] == '{' {
			m.line = m.client
		} else if m.line == nil {
			m.line = m.log
		}
		_, _ = m.line.Write(part)
		if part[len(part)-1] == '\n' {
			m.line = nil
		}
	}
	return len(p), nil
}
