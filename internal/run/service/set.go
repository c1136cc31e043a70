// Package service keeps the services of agents: commands that run beside an agent's later ones, and that those reach
// on localhost. An agent starts its own with `svc`. Those that the user has listed run in images of their own, and
// are shared. The package also listens on the host for the ports that the user has published. It starts no container
// itself: it is given a function that runs a command.
package service

import (
	"cmp"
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

// Set holds one agent's services. No other agent reaches them, since that one may have fewer rights. Listed
// services are in Sets of their own, which an agent's Set leads to, but which lead to no agent's. It is safe for
// concurrent use.
type Set struct {
	// life and quota are the run's.
	life  context.Context
	quota *semaphore.Weighted
	// outer holds the nearest listed services, or is nil.
	outer *Set

	// images, launch and owner are set where the Set holds listed services. Only the owner's agent may stop them.
	images   []*Image
	launch   Launcher
	owner    *Set
	starting sync.Mutex

	mu   sync.Mutex
	list []*Service
	// told holds the listed services of whose end the agent has had the news.
	told []*Service
	// foreground is the command that the user typed, while it runs.
	foreground container.Link
}

// NewSet returns the root agent's Set. All services of the run stop when life ends.
func NewSet(life context.Context) *Set {
	return &Set{life: life, quota: semaphore.NewWeighted(maxPerRun)}
}

// SpreadOver gives the root agent's Set the limit of a run for each of so many workers. No service may have started.
func (s *Set) SpreadOver(workers int) { s.quota = semaphore.NewWeighted(int64(workers) * maxPerRun) }

// ForSubagent returns an empty Set that shares the run's limit and the listed services with s.
func (s *Set) ForSubagent() *Set { return &Set{life: s.life, quota: s.quota, outer: s.outer} }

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
		shared := slices.IndexFunc(other.ports, func(p port) bool {
			return slices.Contains(localPorts(added.ports), p.local)
		})
		switch {
		case other.hasEnded():
			continue
		case other.Name == added.Name:
			return fmt.Errorf("%s is running already; to start it anew, first run: svc stop %[1]s", other.Name)
		case shared >= 0:
			return fmt.Errorf("the service %s has port %d; choose another, or run: svc stop %[1]s",
				other.Name, other.ports[shared].local)
		case !other.isAgentsOwn() || !added.isAgentsOwn():
			continue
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
	for _, image := range s.Listed() {
		one := s.instanceOf(image)
		if one != nil && one.hasEnded() && !one.endKnown.Load() && !slices.Contains(s.told, one) {
			s.told = append(s.told, one)
			notes = append(notes, fmt.Sprintf(
				"the service %s %s; see `svc logs %[1]s`, and `svc start %[1]s` starts it anew", one.Name, one.ending))
		}
	}
	return notes
}

// instanceOf returns the instance of a listed service that the agent reaches, or nil if none has been started.
func (s *Set) instanceOf(image *Image) *Service {
	holder, _ := s.holderOf(image.Name)
	return holder.find(image.Name)
}

func (s *Set) table() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tPORTS\tSTATE\tCOMMAND")
	row := func(name string, ports []port, state, command string) {
		list := strings.ReplaceAll(strings.Trim(fmt.Sprint(localPorts(ports)), "[]"), " ", ",")
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, cmp.Or(list, "-"), state, truncate.Beginning(command))
	}
	for _, image := range s.Listed() {
		state := "not started"
		if one := s.instanceOf(image); one != nil {
			state = cmp.Or(one.Ending(), "running")
		}
		row(image.Name, image.ports, state, "(the image "+image.Image+")")
	}
	for _, one := range s.list {
		if one.hasEnded() {
			one.endKnown.Store(true)
		}
		row(one.Name, one.ports, cmp.Or(one.Ending(), "running"), one.Command)
	}
	_ = table.Flush()
	return text.String()
}
