package run

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// maxUnread bounds the memory that one container can tie up with requests that it has not finished sending.
const maxUnread = 32 << 20

// Grant is what one container may ask of the host. A nil handler refuses. The pipe is the container's identity: no
// request says who sends it, or with which rights, so each handler is made for the one container that it serves.
type Grant struct {
	// Spawn answers `agent`, and Service answers `svc`.
	Spawn   func(ctx context.Context, request *container.Request, spawn rpc.Spawn) rpc.Answer
	Service func(ctx context.Context, request *container.Request, service rpc.Service) rpc.Answer
	// MCP answers `mcp`.
	MCP func(ctx context.Context, request *container.Request, asked rpc.MCP) rpc.Answer
	// GiveUp answers `give_up`.
	GiveUp func(rpc.GiveUp) rpc.Answer
	// Picture answers `view_image`.
	Picture func(rpc.Picture) rpc.Answer
	// Proxy serves a connection to the egress proxy. Its context also ends when the client has gone.
	Proxy func(ctx context.Context, request *container.Request)
	// Ports holds ports of the container's localhost at which the host itself answers.
	Ports map[uint16]PortHandler
	// Forward serves a connection to any other port. Its context also ends when the client has gone.
	Forward func(ctx context.Context, port uint16, conn net.Conn)
	// Loop serves a subagent's loop. It is called once at most.
	Loop func(ctx context.Context, conn *protocol.Conn)
}

// PortHandler serves one connection to a port, until that or ctx ends.
type PortHandler func(ctx context.Context, conn net.Conn)

// server returns the container.Spec.Serve of one container.
func (g Grant) server() func(context.Context, *container.Request) {
	s := &grantServer{
		grant: g, unread: semaphore.NewWeighted(maxUnread), forwarded: map[uint32]context.CancelFunc{},
	}
	return s.serve
}

type grantServer struct {
	grant  Grant
	unread *semaphore.Weighted
	joined atomic.Bool

	mu sync.Mutex
	// forwarded ends each connection to the proxy or to a port, by the id of its request.
	forwarded map[uint32]context.CancelFunc
}

func (s *grantServer) serve(ctx context.Context, request *container.Request) {
	g, conn := s.grant, protocol.NewConn(request)
	if request.Proxy {
		if g.Proxy != nil {
			g.Proxy(ctx, request)
		}
		return
	}
	first := s.readOpening(ctx, conn)
	// A Send fails only if the process is gone, and then nobody waits for the answer.
	switch kind := first.kind; {
	case kind == protocol.KindForward:
		s.forward(ctx, request, first.forward)
	case kind == protocol.KindProxy && g.Proxy != nil:
		defer s.hangUp(request.ID)
		g.Proxy(s.untilGone(ctx, request), request)
	case kind == protocol.KindJoin && g.Loop != nil && !s.joined.Swap(true):
		g.Loop(ctx, conn)
	case kind == protocol.KindService && g.Service != nil:
		_ = conn.Send(g.Service(ctx, request, first.service))
	case kind == protocol.KindService:
		_ = conn.Send(usageAnswer("a service cannot start or stop services; do that from a command"))
	case kind == protocol.KindMCP && g.MCP != nil:
		_ = conn.Send(g.MCP(ctx, request, first.mcp))
	case kind == protocol.KindMCP:
		_ = conn.Send(usageAnswer("a service cannot use MCP servers; do that from a command"))
	case kind == protocol.KindGiveUp && g.GiveUp != nil:
		_ = conn.Send(g.GiveUp(first.giveUp))
	case kind == protocol.KindGiveUp:
		_ = conn.Send(usageAnswer("this command is not an agent's, so there is no task to give up; use exit 1"))
	case kind == protocol.KindPicture && g.Picture != nil:
		_ = conn.Send(g.Picture(first.picture))
	case kind == protocol.KindPicture:
		_ = conn.Send(usageAnswer("this command is not a model's call, so there is nobody to show it to"))
	case kind == protocol.KindSpawn && g.Spawn != nil:
		_ = conn.Send(g.Spawn(ctx, request, first.spawn))
	case kind == protocol.KindSpawn:
		_ = conn.Send(usageAnswer("this command cannot start subagents, because it has no model; use `nestbox run`"))
	}
}

// opening is a stream's first frame. Its kind is 0 for one that no container may send.
type opening struct {
	kind    protocol.Kind
	spawn   rpc.Spawn
	service rpc.Service
	mcp     rpc.MCP
	giveUp  rpc.GiveUp
	picture rpc.Picture
	forward protocol.Forward
}

func (s *grantServer) readOpening(ctx context.Context, conn *protocol.Conn) (first opening) {
	var held int64
	conn.Admit = func(size int64) error {
		err := s.unread.Acquire(ctx, size)
		if err == nil {
			held = size
		}
		return err
	}
	defer func() {
		conn.Admit = nil
		s.unread.Release(held)
	}()
	frame, err := conn.Next(protocol.KindSpawn, protocol.KindJoin, protocol.KindProxy, protocol.KindService,
		protocol.KindGiveUp, protocol.KindPicture, protocol.KindForward, protocol.KindMCP)
	conn.Forget()
	for _, m := range []protocol.Message{
		&first.spawn, &first.service, &first.mcp, &first.giveUp, &first.picture, &first.forward,
	} {
		if err == nil && m.Kind() == frame.Kind {
			err = frame.Decode(m)
		}
	}
	if err == nil {
		first.kind = frame.Kind
	}
	return first
}

func (s *grantServer) forward(ctx context.Context, request *container.Request, forward protocol.Forward) {
	switch own := s.grant.Ports[forward.Port]; {
	case forward.Gone != 0:
		s.hangUp(forward.Gone)
	case own != nil:
		own(ctx, request)
	case s.grant.Forward != nil:
		defer s.hangUp(request.ID)
		s.grant.Forward(s.untilGone(ctx, request), forward.Port, request)
	}
}

// untilGone returns a context that hangUp ends, as it does when the guest reports that the client no longer reads.
func (s *grantServer) untilGone(ctx context.Context, request *container.Request) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, s.forwarded[request.ID] = context.WithCancel(ctx)
	return ctx
}

func (s *grantServer) hangUp(request uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.forwarded[request]; cancel != nil {
		cancel()
		delete(s.forwarded, request)
	}
}

// The exit codes of `agent` and `svc`, which are those of nestbox itself.
const (
	codeFailed     = 1
	codeUsage      = 2
	codeBudget     = 3
	codeConflict   = 4
	codeUnverified = 5
)

func usageAnswer(text string) rpc.Answer { return rpc.Answer{Code: codeUsage, Error: text} }

// shellOf returns the state of the process that made a request, from its directory and all of its variables.
func shellOf(request *container.Request, dir protocol.Raw, env []protocol.Raw) container.State {
	const maxPath = 4096
	if len(dir) > maxPath {
		dir = ""
	}
	return container.State{Dir: string(dir), Env: request.Changes(env)}
}
