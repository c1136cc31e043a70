package orchestrator

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// maxUnread bounds the memory that one container can tie up with requests that it has not finished sending.
const maxUnread = 32 << 20

// grant is what one container may ask of the host. The pipe is its identity: no request says who sends it, or with
// which rights, and what it starts gets the view and the budget of the agent named here, or less.
type grant struct {
	node *node
	// call is the call whose command runs in the container.
	call string
	// source, tier and by say who chose the command, how it was rated, and who let it run.
	source source
	tier   risk.Tier
	by     string
	// services, if set, are reached through their ports. manage lets the command start and stop them.
	services *services
	manage   bool
	// local holds further ports, with what the host answers there.
	local map[uint16]func(context.Context, net.Conn)
	// env tells the command of them, and its services too.
	env []string
	// spawn lets a command start subagents.
	spawn bool
	// traffic, if set, lets it use the egress proxy.
	traffic *traffic
	// confined commands, and what they start, can change nothing and reach nothing. reachedOut is set when one
	// starts a subagent or asks for a connection.
	confined   bool
	reachedOut atomic.Bool
	writing    writing
	unread     *semaphore.Weighted
	// refused keeps a command that asks for subagents without end from filling the journal.
	refused sync.Once

	mu sync.Mutex
	// loop, until it is taken, lets a subagent's own container ask for completions and commands.
	loop *subagentLoop
	// occurrences counts the subagents of each task.
	occurrences map[string]int
	answers     transcript.Answers
	// forwarded ends each connection to a service, by its stream.
	forwarded map[uint32]context.CancelFunc
}

// newGrant returns a grant of nothing.
func newGrant(n *node) *grant {
	return &grant{node: n, unread: semaphore.NewWeighted(maxUnread), forwarded: map[uint32]context.CancelFunc{}}
}

func (g *grant) serve(ctx context.Context, request *container.Request) {
	conn := protocol.NewConn(request)
	first := g.readRequest(ctx, conn)
	switch kind := first.kind; {
	case kind == protocol.KindForward && first.forward.Gone != 0:
		g.hangUp(first.forward.Gone)
	case kind == protocol.KindForward && g.confined:
		g.reachedOut.Store(true)
	case kind == protocol.KindForward && g.local[first.forward.Port] != nil:
		g.local[first.forward.Port](ctx, request)
	case kind == protocol.KindForward && g.services != nil:
		g.forward(ctx, first.forward.Port, request)
	case kind == protocol.KindService && g.manage:
		_ = conn.Send(g.manageService(ctx, request, first.service))
	case kind == protocol.KindService:
		_ = conn.Send(rpc.Answer{Code: 2, Error: "a service cannot start or stop services; do that from a command"})
	case kind == protocol.KindProxy && g.traffic != nil:
		g.reachedOut.Store(true)
		g.traffic.serve(ctx, request)
	case kind == protocol.KindJoin:
		if loop := g.takeLoop(); loop != nil {
			loop.serve(ctx, conn)
		}
	case kind == protocol.KindSpawn && g.spawn:
		// If the command is gone, nobody waits for the answer.
		_ = conn.Send(g.runSubagent(ctx, request, first.spawn))
	case kind == protocol.KindSpawn:
		_ = conn.Send(rpc.Answer{Code: 2, Error: "this command cannot start subagents, because it has no model; use `nestbox run`"})
	}
}

// opening is a stream's first frame. Its kind is 0 for one that no container may send.
type opening struct {
	kind    protocol.Kind
	spawn   rpc.Spawn
	service rpc.Service
	forward protocol.Forward
}

func (g *grant) readRequest(ctx context.Context, conn *protocol.Conn) (first opening) {
	var held int64
	conn.Admit = func(size int64) error {
		err := g.unread.Acquire(ctx, size)
		if err == nil {
			held = size
		}
		return err
	}
	defer func() {
		conn.Admit = nil
		g.unread.Release(held)
	}()
	frame, err := conn.Next(protocol.KindSpawn, protocol.KindJoin, protocol.KindProxy, protocol.KindService, protocol.KindForward)
	conn.Forget()
	for _, m := range []protocol.Message{&first.spawn, &first.service, &first.forward} {
		if err == nil && m.Kind() == frame.Kind {
			err = frame.Decode(m)
		}
	}
	if err == nil {
		first.kind = frame.Kind
	}
	return first
}

func (g *grant) takeLoop() *subagentLoop {
	g.mu.Lock()
	defer g.mu.Unlock()
	loop := g.loop
	g.loop = nil
	return loop
}

func (g *grant) occurrence(task string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.occurrences == nil {
		g.occurrences = map[string]int{}
	}
	g.occurrences[task]++
	return g.occurrences[task]
}

func (g *grant) keepAnswer(task, text string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.answers = append(g.answers, transcript.Answer{Task: task, Text: text})
}
