package containertest

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

func TestRunnerRecordsItsCalls(t *testing.T) {
	var ended <-chan struct{}
	fake := &Runner{Handle: func(ctx context.Context, _ container.Spec) (container.Result, error) {
		ended = ctx.Done()
		return container.Result{ExitCode: 3}, nil
	}}
	var runner container.Runner = fake
	mounts := []container.Mount{{Kind: container.Scratch, Source: "a"}}
	cancel := runner.Prewarm(mounts)
	runner.Prewarm(nil)
	cancel()
	cancel()
	runner.Release(mounts)
	result, err := runner.Run(t.Context(), container.Spec{Script: "true", State: container.State{Dir: "/w"}})
	<-ended
	if err != nil || result.ExitCode != 3 || result.State.Dir != "/w" || fake.Specs()[0].Script != "true" {
		t.Errorf("got %+v, %v", result, err)
	}
	if fake.PendingPrewarms() != 1 || !slices.Equal(fake.Prewarms()[0], mounts) || len(fake.Releases()) != 1 {
		t.Errorf("got the prewarms %v and the releases %v", fake.Prewarms(), fake.Releases())
	}

	cause := errors.New("no longer needed")
	ctx, stop := context.WithCancelCause(t.Context())
	stop(cause)
	if _, err := runner.Run(ctx, container.Spec{}); !errors.Is(err, cause) || len(fake.Specs()) != 1 {
		t.Errorf("an ended context gave %v", err)
	}
}

func TestADialledRequestWorksLikeARealOne(t *testing.T) {
	heard := make(chan string, 1)
	var link Link
	serve := func(_ context.Context, request *container.Request) {
		defer request.Pause()()
		defer request.Hold()()
		_ = request.Link.Listen(8000)
		_, _ = io.WriteString(request, strings.Join(request.Changes([]protocol.Raw{"A=1", "B=2"}), " "))
		_ = request.Close()
		rest, _ := io.ReadAll(request)
		heard <- string(rest)
	}
	conn := link.Dial(t.Context(), container.Spec{Env: []string{"A=1"}, Serve: serve})
	answer, err := io.ReadAll(conn)
	_, _ = io.WriteString(conn, "after the close")
	_ = conn.Close()
	if got := <-heard; err != nil || string(answer) != "B=2" || got != "after the close" {
		t.Errorf("the client read %q (%v), and the server %q", answer, err, got)
	}
	if !slices.Equal(link.Ports(), []uint16{8000}) {
		t.Errorf("the ports are %v", link.Ports())
	}

	refused := Dial(t.Context(), container.Spec{})
	defer refused.Close()
	if answer, err := io.ReadAll(refused); err != nil || len(answer) > 0 {
		t.Errorf("without Serve the client read %q (%v)", answer, err)
	}
}
