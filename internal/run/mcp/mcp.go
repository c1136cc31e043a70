// Package mcp keeps a run's sessions with MCP servers. It opens one when it is first needed, and again after it has
// ended. It does not speak the protocol: each Server brings its own client, so that the Go API links none.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/run/service"
)

const (
	// MaxServers bounds the servers of a run.
	MaxServers = 32
	// MaxName bounds the length of a server's name.
	MaxName = 32
	// connectTimeout leaves a local server the time to download itself.
	connectTimeout = 2 * time.Minute
)

// Session is a session with a server, and is safe for concurrent use. Its JSON is the protocol's own.
type Session = interface {
	// Tools returns the list of all tools.
	Tools(ctx context.Context) (json.RawMessage, error)
	// Call returns the result of a call, also if the tool has failed.
	Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error)
	// Wait returns when the session has ended, for whatever reason.
	Wait() error
	Close() error
}

// ErrExpired is for a request that the server has not looked at, since it no longer knows the session.
var ErrExpired = errors.New("the server has forgotten the session")

// ErrTooLarge is for a message of a server.
var ErrTooLarge = errors.New("its answer is over the limit of 16 MiB; ask for less")

// Server has the fields of orchestrator.MCPServer.
type Server struct {
	Name, Description string
	Command, Env      []string
	Connect           func(ctx context.Context, stdio io.ReadWriteCloser, transport http.RoundTripper) (Session, error)
}

// Caller is the command that needs a session.
type Caller struct {
	// Services is where a local server runs. Callers with the same Set share its one instance there.
	Services *service.Set
	// Launch says how to run a local server.
	Launch func(server Server, stdin io.Reader, stdout func(log io.Writer) io.Writer) service.Launch
	// Transport sends the caller's requests to a remote server. All callers share the session, but each request is
	// decided by the network policy of its own caller.
	Transport http.RoundTripper
}

// Sessions holds the sessions of a run. It is safe for concurrent use, and a nil one has no servers.
type Sessions struct {
	servers []Server
	remote  router

	mu   sync.Mutex
	open map[place]*connection
}

// place identifies a session. services is nil for a remote server.
type place struct {
	server   string
	services *service.Set
}

// connection is a session that is open or being opened. Its fields are set when ready is closed.
type connection struct {
	ready   chan struct{}
	session Session
	// process is nil for a remote server.
	process *service.Service
	// broken is set if the session has ended before the process.
	broken atomic.Bool
	// gone is closed when the session has ended, and the next caller would open another.
	gone chan struct{}
}

// New checks the servers, and starts none.
func New(servers []Server) (*Sessions, error) {
	if len(servers) > MaxServers {
		return nil, fmt.Errorf("there are %d MCP servers, and the limit is %d; remove some", len(servers), MaxServers)
	}
	for i, server := range servers {
		switch {
		case len(server.Name) > MaxName || rpc.CheckServiceName(server.Name) != nil:
			return nil, fmt.Errorf("give the MCP server %.40q a name of up to %d letters, digits, '.', '_' and '-'",
				server.Name, MaxName)
		case slices.ContainsFunc(servers[:i], func(other Server) bool { return other.Name == server.Name }):
			return nil, fmt.Errorf("two MCP servers have the name %s; rename one", server.Name)
		case server.Connect == nil:
			return nil, fmt.Errorf("the MCP server %s has no Connect", server.Name)
		}
	}
	return &Sessions{servers: servers, open: map[place]*connection{}}, nil
}

// Servers describes the servers.
func (s *Sessions) Servers() (servers []rpc.MCPServer) {
	if s != nil {
		for _, server := range s.servers {
			servers = append(servers, rpc.MCPServer{Name: server.Name, Description: server.Description})
		}
	}
	return servers
}

// Check refuses the name of a server that the run does not have.
func (s *Sessions) Check(name string) error {
	var names []string
	for _, server := range s.Servers() {
		names = append(names, server.Name)
	}
	if len(names) == 0 {
		return errors.New("the user has given this run no MCP servers")
	} else if !slices.Contains(names, name) {
		return fmt.Errorf("there is no server %.40q, only %s", name, strings.Join(names, ", "))
	}
	return nil
}

// Do sends a valid request for the tools of a server that Check has accepted, or for a call of one.
func (s *Sessions) Do(ctx context.Context, caller Caller, request rpc.MCP) (json.RawMessage, error) {
	result, err := s.try(ctx, caller, request)
	if errors.Is(err, ErrExpired) {
		return s.try(ctx, caller, request)
	}
	return result, err
}

func (s *Sessions) try(ctx context.Context, caller Caller, request rpc.MCP) (result json.RawMessage, err error) {
	server := s.servers[slices.IndexFunc(s.servers, func(one Server) bool { return one.Name == request.Server })]
	ctx = withTransport(ctx, caller.Transport)
	c, err := s.connection(ctx, caller, server)
	if err != nil {
		return nil, err
	}
	if request.Verb == rpc.MCPTools {
		result, err = c.session.Tools(ctx)
	} else {
		result, err = c.session.Call(ctx, request.Tool, json.RawMessage(request.Arguments))
	}
	switch {
	case err != nil:
		return nil, c.explain(err)
	case len(result) > rpc.MaxMCPResult:
		return nil, ErrTooLarge
	}
	return result, nil
}

// connection returns an open session. The failure of another caller to open one does not count, since that one may have
// fewer rights or less time.
func (s *Sessions) connection(ctx context.Context, caller Caller, server Server) (*connection, error) {
	at := place{server: server.Name}
	if len(server.Command) > 0 {
		at.services = caller.Services
	}
	for {
		s.mu.Lock()
		c, known := s.open[at]
		if !known {
			c = &connection{ready: make(chan struct{}), gone: make(chan struct{})}
			s.open[at] = c
		}
		s.mu.Unlock()
		if !known {
			return c, s.connect(ctx, caller, server, at, c)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-c.ready:
		}
		if c.session != nil && (c.process == nil || c.process.Ending() == "") {
			return c, nil
		}
		s.forget(at, c)
	}
}

func (s *Sessions) connect(ctx context.Context, caller Caller, server Server, at place, c *connection) (err error) {
	defer close(c.ready)
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("no answer within %v", connectTimeout))
	defer cancel()
	if len(server.Command) > 0 {
		err = c.connectLocal(ctx, caller, server)
	} else {
		c.session, err = server.Connect(ctx, nil, &s.remote)
	}
	if err != nil {
		c.session = nil
		s.forget(at, c)
		return err
	}
	go func() {
		_ = c.session.Wait()
		if c.process != nil {
			c.endProcess()
		}
		s.forget(at, c)
		close(c.gone)
	}()
	return nil
}

// explain waits to see whether a request has failed because its session has ended. It then says what became of a local
// server.
func (c *connection) explain(err error) error {
	select {
	case <-c.gone:
	case <-time.After(2 * endGrace):
		return err
	}
	if c.process == nil || errors.Is(err, ErrTooLarge) {
		return err
	}
	return c.withLog(err)
}

func (s *Sessions) forget(at place, c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[at] == c {
		delete(s.open, at)
	}
}

// Close ends the sessions with remote servers, through transport. Local servers end as the services that they are. No
// request may be under way.
func (s *Sessions) Close(transport http.RoundTripper) {
	if s == nil {
		return
	}
	s.remote.last.Store(&transport)
	var closing sync.WaitGroup
	s.mu.Lock()
	for _, c := range s.open {
		if c.process == nil && c.session != nil {
			// A server that does not hear of the end drops the session by itself.
			closing.Go(func() { _ = c.session.Close() })
		}
	}
	s.mu.Unlock()
	closing.Wait()
}
