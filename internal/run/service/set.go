// Package service keeps the services of agents: commands that run beside an agent's later ones, and that those reach
// on localhost. It also listens on the host for the ports that the user has published. It starts no container itself:
// it is given a function that runs a command.
package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
)

const (
	// maxPerAgent and maxPerRun bound the services that are running.
	maxPerAgent, maxPerRun = 8, 32
	// maxRemembered bounds the services that an agent remembers, for their logs.
	maxRemembered = 32
)

// Set holds one agent's services. No other agent reaches them, since that one may have fewer rights. It is safe for
// concurrent use.
type Set struct {
	// life and quota are the run's.
	life  context.Context
	quota *semaphore.Weighted

	mu   sync.Mutex
	list []*Service
	// foreground is the command that the user typed, while it runs.
	foreground container.Link
}

// NewSet returns the root agent's Set. All services of the run stop when life ends.
func NewSet(life context.Context) *Set {
	return &Set{life: life, quota: semaphore.NewWeighted(maxPerRun)}
}

// ForSubagent returns an empty Set that shares the run's limit with s.
func (s *Set) ForSubagent() *Set { return &Set{life: s.life, quota: s.quota} }

// Used reports whether the agent has ever started a service.
func (s *Set) Used() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.list) > 0
}

// Running returns the services that have not ended.
func (s *Set) Running() []*Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.list), (*Service).hasEnded)
}

func (s *Set) find(name string) *Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.list, func(one *Service) bool { return one.Name == name }); i >= 0 {
		return s.list[i]
	}
	return nil
}

// add reserves a service's name and ports until it ends.
func (s *Set) add(added *Service) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := 0
	for _, other := range s.list {
		shared := slices.IndexFunc(other.ports, func(port uint16) bool { return slices.Contains(added.ports, port) })
		switch {
		case other.hasEnded():
			continue
		case other.Name == added.Name:
			return fmt.Errorf("%s is running already; to start it anew, first run: svc stop %[1]s", other.Name)
		case shared >= 0:
			return fmt.Errorf("the service %s has port %d; choose another, or run: svc stop %[1]s",
				other.Name, other.ports[shared])
		}
		running++
		if running == maxPerAgent {
			return fmt.Errorf("an agent may run %d services; stop one first", maxPerAgent)
		}
	}
	full := len(s.list) >= maxRemembered
	s.list = slices.DeleteFunc(s.list, func(old *Service) bool {
		return old.hasEnded() && (full || old.Name == added.Name)
	})
	s.list = append(s.list, added)
	return nil
}

// StopAll returns when the processes of all services have ended.
func (s *Set) StopAll() { stop(s.Running()...) }

// News describes the services that have ended without the agent's knowledge, each once.
func (s *Set) News() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var notes []string
	for _, one := range s.list {
		if one.hasEnded() && !one.endKnown.Swap(true) {
			notes = append(notes, fmt.Sprintf("the service %s %s; see `svc logs %[1]s`", one.Name, one.ending))
		}
	}
	return notes
}

func (s *Set) table() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tPORTS\tSTATE\tCOMMAND")
	for _, one := range s.list {
		state, ports := "running", "-"
		if one.hasEnded() {
			state = one.ending
			one.endKnown.Store(true)
		}
		if len(one.ports) > 0 {
			ports = strings.ReplaceAll(strings.Trim(fmt.Sprint(one.ports), "[]"), " ", ",")
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", one.Name, ports, state, truncate.Beginning(one.Command))
	}
	_ = table.Flush()
	return text.String()
}
