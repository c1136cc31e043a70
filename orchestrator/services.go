package orchestrator

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/rpc"
	svc "github.com/nestbox/nestbox/internal/run/service"
)

const (
	// maxServices bounds those of one agent that are running, and maxRunServices those of all.
	maxServices, maxRunServices = 8, 32
	// keptServices bounds those that an agent remembers, for their logs.
	keptServices = 32
)

// services are one agent's. No other agent reaches them, since that one may have fewer rights.
type services struct {
	mu   sync.Mutex
	list []*serviceRun
	// foreground is the command that the user typed, while it runs.
	foreground container.Link
}

// service is a command that runs beside its agent's later ones.
type serviceRun struct {
	name, command string
	ports         []uint16
	log           svc.Log
	stop          context.CancelCauseFunc
	// started is closed when link is set, and ended when fate is.
	started, ended chan struct{}
	link           container.Link
	fate           string
	// told is set when the agent knows that it has ended. It needs the lock of services.
	told bool
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *services) running() []*serviceRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.list), func(one *serviceRun) bool { return isClosed(one.ended) })
}

func (s *services) used() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.list) > 0
}

func (s *services) find(name string) *serviceRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.list, func(one *serviceRun) bool { return one.name == name }); i >= 0 {
		return s.list[i]
	}
	return nil
}

// add takes a name and ports, which only a service that has ended gives up.
func (s *services) add(added *serviceRun) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := 0
	for _, other := range s.list {
		shared := slices.IndexFunc(other.ports, func(port uint16) bool { return slices.Contains(added.ports, port) })
		switch {
		case isClosed(other.ended):
			continue
		case other.name == added.name:
			return fmt.Errorf("%s is running already; to start it anew, first run: svc stop %[1]s", other.name)
		case shared >= 0:
			return fmt.Errorf("the service %s has port %d; choose another, or run: svc stop %[1]s", other.name, other.ports[shared])
		}
		if running++; running == maxServices {
			return fmt.Errorf("an agent may run %d services; stop one first", maxServices)
		}
	}
	full := len(s.list) >= keptServices
	s.list = append(slices.DeleteFunc(s.list, func(old *serviceRun) bool { return isClosed(old.ended) && (full || old.name == added.name) }), added)
	return nil
}

// ports returns those of the running services, but for one's own.
func (s *services) ports(own *serviceRun) []uint16 {
	var ports []uint16
	for _, one := range s.running() {
		if one != own {
			ports = append(ports, one.ports...)
		}
	}
	return ports
}

// connect joins conn to the service with that port, and reports whether there is one.
func (s *services) connect(ctx context.Context, port uint16, conn net.Conn) bool {
	for _, one := range s.running() {
		if slices.Contains(one.ports, port) && isClosed(one.started) {
			// To the client a failure is a connection that closes.
			_ = one.link.Connect(ctx, port, conn)
			return true
		}
	}
	return false
}

// stop returns when their processes have ended.
func (s *services) stop(which ...*serviceRun) {
	for _, one := range which {
		one.stop(errServiceStopped)
	}
	for _, one := range which {
		<-one.ended
		s.markTold(one)
	}
}

func (s *services) stopAll() { s.stop(s.running()...) }

func (s *services) markTold(one *serviceRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	one.told = true
}

// news describes the services that have ended without the agent's knowledge.
func (s *services) news() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var notes []string
	for _, one := range s.list {
		if !one.told && isClosed(one.ended) {
			one.told = true
			notes = append(notes, fmt.Sprintf("the service %s %s; see `svc logs %[1]s`", one.name, one.fate))
		}
	}
	return notes
}

// answer serves every verb but start.
func (s *services) answer(request rpc.Service) rpc.Answer {
	one := s.find(request.Name)
	switch {
	case request.Verb == rpc.ServiceList:
		return rpc.Answer{Text: s.table()}
	case one == nil:
		return rpc.Answer{Code: 1, Error: fmt.Sprintf("this agent has no service %s; `svc list` shows those that it has", request.Name)}
	case request.Verb == rpc.ServiceLogs:
		return rpc.Answer{Text: one.log.String()}
	}
	s.stop(one)
	return rpc.Answer{}
}

func (s *services) table() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tPORTS\tSTATE\tCOMMAND")
	for _, one := range s.list {
		state, ports := "running", strings.ReplaceAll(strings.Trim(fmt.Sprint(one.ports), "[]"), " ", ",")
		if isClosed(one.ended) {
			state, one.told = one.fate, true
		}
		if ports == "" {
			ports = "-"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", one.name, ports, state, beginning(one.command))
	}
	_ = table.Flush()
	return text.String()
}
