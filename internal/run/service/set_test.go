package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// serving plays a service that runs until it is stopped.
func serving(link *containertest.Link) Launch {
	return Launch{Command: "serve", Run: func(ctx context.Context, _ *Service, started func(container.Link)) string {
		started(link)
		<-ctx.Done()
		return context.Cause(ctx).Error()
	}}
}

func listening() *containertest.Link {
	return &containertest.Link{Accept: func(context.Context, uint16, net.Conn) error { return nil }}
}

func startRequest(name string, ports ...uint16) rpc.Service {
	return rpc.Service{Verb: rpc.ServiceStart, Argv: []protocol.Raw{"serve"}, Name: name, Ports: ports}
}

func want(t *testing.T, answer rpc.Answer, code int, text string) {
	t.Helper()
	if answer.Code != code || !strings.Contains(answer.Text+answer.Error, text) {
		t.Errorf("got %+v, want code %d and %q", answer, code, text)
	}
}

func TestServicesGetEachOthersPortsUntilTheyStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, set, caller, db, web := t.Context(), NewSet(t.Context()), listening(), listening(), listening()
		want(t, set.Answer(ctx, startRequest("db", 5432), caller, serving(db)), 0, "db is running, at localhost:5432")
		want(t, set.Answer(ctx, startRequest("web", 80), caller, serving(web)), 0, "web is running")
		want(t, set.Answer(ctx, startRequest("web"), caller, Launch{}), 1, "web is running already")
		want(t, set.Answer(ctx, startRequest("other", 80), caller, Launch{}), 1, "the service web has port 80")
		synctest.Wait()
		if !slices.Equal(db.Ports(), []uint16{80}) || !slices.Equal(web.Ports(), []uint16{5432}) {
			t.Errorf("db reaches %v, and web %v", db.Ports(), web.Ports())
		}
		if set.ForSubagent().Connect(ctx, 80, nil) {
			t.Error("a subagent reaches its parent's service")
		}

		want(t, set.Answer(ctx, rpc.Service{Verb: rpc.ServiceStop, Name: "db"}, caller, Launch{}), 0, "")
		want(t, set.Answer(ctx, rpc.Service{Verb: rpc.ServiceList}, caller, Launch{}), 0, "was stopped")
		if !slices.Equal(caller.Ports(), []uint16{80}) || len(set.News()) > 0 {
			t.Errorf("the caller still has the ports %v, or is told of its own stop", caller.Ports())
		}
		set.StopAll()
	})
}

func TestAPortThatNeverOpensIsReportedAndSoIsALaterEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := NewSet(t.Context())
		want(t, set.Answer(t.Context(), startRequest("web", 80), listening(), serving(&containertest.Link{})),
			1, "has not opened its ports within 30s")
		set.Running()[0].Stop(errors.New("a secret appeared"))
		synctest.Wait()
		if news := set.News(); len(news) != 1 || !strings.Contains(news[0], "web was stopped: a secret appeared") {
			t.Errorf("the news are %q", news)
		}
		if news := set.News(); len(news) > 0 {
			t.Errorf("the agent is told again: %q", news)
		}
	})
}

func TestServicesAreLimitedForEachAgentAndForTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := NewSet(t.Context())
		start := func(set *Set, i int) rpc.Answer {
			return set.Answer(t.Context(), startRequest(fmt.Sprint("s", i)), listening(), serving(listening()))
		}
		var set *Set
		for i := range maxPerRun {
			if i%maxPerAgent == 0 {
				set = root.ForSubagent()
			}
			want(t, start(set, i), 0, "is running")
		}
		want(t, start(set, -1), 1, "an agent may run 8 services")
		want(t, start(root, -1), 1, "a run may have 32 services")
		set.StopAll()
		want(t, start(root, -1), 0, "is running")
	})
}
