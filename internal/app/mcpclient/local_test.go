package mcpclient

import (
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/run/mcp"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/run/service"
)

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

func TestALocalServerStartsOnceForEachSetAndAgainAfterItsEnd(t *testing.T) {
	server, _ := serveTools(t, nil)
	var starts atomic.Int64
	launch := func(_ mcp.Server, stdin io.Reader, stdout func(io.Writer) io.Writer) service.Launch {
		run := func(ctx context.Context, one *service.Service, started func(container.Link)) string {
			starts.Add(1)
			started(new(containertest.Link))
			out := stdout(&one.Log)
			for _, part := range []string{"npm warn ", "{deprecated}\n", "\n"} {
				_, _ = io.WriteString(out, part)
			}
			transport := &sdk.IOTransport{Reader: io.NopCloser(stdin), Writer: nopCloser{out}}
			go func() { _ = server.Run(ctx, transport) }()
			<-ctx.Done()
			return "was stopped"
		}
		return service.Launch{Run: run}
	}
	listed, _ := Server{Name: "s", Command: "server"}.forRun()
	sessions, _ := mcp.New([]mcp.Server{mcp.Server(listed)})
	root := service.NewSet(t.Context())
	call := func(set *service.Set, tool string) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := sessions.Do(ctx, mcp.Caller{Services: set, Launch: launch},
			rpc.MCP{Verb: rpc.MCPCall, Server: "s", Tool: tool, Arguments: "{}"})
		return err
	}
	works := func(set *service.Set, wantStarts int64) {
		if err := call(set, "echo"); err != nil || starts.Load() != wantStarts {
			t.Errorf("got %v after %d starts, want %d", err, starts.Load(), wantStarts)
		}
	}

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() { works(root, 1) })
	}
	callers.Wait()
	if err := call(root, "missing"); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Errorf("an unknown tool gives %v", err)
	}
	works(root, 1)
	works(root.ForSubagent(), 2)
	root.StopAll()
	works(root, 3)
	if err := call(root, "large"); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
		t.Errorf("a large result gives %v", err)
	}
	works(root, 4)
}
