package service

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

func prepare(config container.ImageConfig, definitions ...Definition) ([]*Image, error) {
	return Prepare(context.Background(), definitions,
		func(context.Context, Definition) (container.Runner, container.ImageConfig, error) {
			return nil, config, nil
		})
}

func database() container.ImageConfig {
	return container.ImageConfig{Entrypoint: []string{"entry"}, Command: []string{"serve"}, Ports: []uint16{5432}}
}

func images(t *testing.T, definitions ...Definition) []*Image {
	t.Helper()
	prepared, err := prepare(database(), definitions...)
	if err != nil {
		t.Fatal(err)
	}
	return prepared
}

// instances plays listed services. Each connection leaves the number of the instance that it has reached.
type instances struct {
	links   []*containertest.Link
	reached int
}

func (i *instances) launch(*Image, *Set) Launch {
	number := len(i.links) + 1
	i.links = append(i.links, &containertest.Link{Accept: func(_ context.Context, port uint16, _ net.Conn) error {
		if port != 5432 {
			return errors.New("closed")
		}
		i.reached = number
		return nil
	}})
	return serving(i.links[number-1])
}

func (i *instances) start(t *testing.T, set *Set, images []*Image) {
	t.Helper()
	stop, err := set.StartListed(t.Context(), images, i.launch)
	t.Cleanup(stop)
	if err != nil {
		t.Fatal(err)
	}
}

// at returns the instance that a Set reaches at a port, or 0.
func (i *instances) at(set *Set, port uint16) int {
	i.reached = 0
	set.Connect(context.Background(), port, nil)
	return i.reached
}

func ask(set *Set, verb, name string) rpc.Answer {
	return set.Answer(context.Background(), rpc.Service{Verb: verb, Name: name}, listening(), Launch{})
}

func TestADefinitionOverridesItsImageAsInDocker(t *testing.T) {
	for want, d := range map[string]Definition{
		"entry serve": {}, "entry own": {Command: []string{"own"}}, "other": {Entrypoint: []string{"other"}},
		"other own": {Entrypoint: []string{"other"}, Command: []string{"own"}},
	} {
		if got := strings.Join(images(t, d)[0].ContainerArgv(), " "); got != want {
			t.Errorf("%+v runs %q, want %q", d, got, want)
		}
	}
	checked := database()
	checked.Healthcheck = []string{"health"}
	for want, ready := range map[string]string{`["health"]`: "", `["sh","-c","own"]`: "own"} {
		prepared, _ := prepare(checked, Definition{Ready: ready})
		if got := prepared[0].ContainerArgv()[2:]; !slices.Equal(got, []string{want, "entry", "serve"}) {
			t.Errorf("with ready %q it runs %q", ready, got)
		}
	}
}

func TestADefinitionThatDoesNotFitItsImageIsTheUsersFault(t *testing.T) {
	for want, config := range map[string]container.ImageConfig{
		"has no command": {}, "exposes no TCP port": {Command: []string{"x"}},
		"the service a has port 5432": database(),
	} {
		_, err := prepare(config, Definition{Name: "a"}, Definition{Name: "b"})
		if _, own := errors.AsType[container.SetupError](err); !own || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPrivateCopyHasItsOwnInstancesAndSharesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, all := NewSet(t.Context()), new(instances)
		all.start(t, root, images(t, Definition{Name: "shared"},
			Definition{Name: "own", Ports: []string{"1:5432"}, PerCopy: true},
			Definition{Name: "later", Ports: []string{"2:5432"}, PerCopy: true, OnDemand: true}))
		want(t, ask(root, rpc.ServiceStart, "later"), 0, "later is running, at localhost:2")
		private := root.ForSubagent()
		all.start(t, private, private.PerCopy())
		synctest.Wait()
		reaches := func(set *Set, want ...int) {
			t.Helper()
			if got := []int{all.at(set, 5432), all.at(set, 1), all.at(set, 2)}; !slices.Equal(got, want) {
				t.Errorf("it reaches the instances %v, want %v", got, want)
			}
		}
		reaches(root.ForSubagent(), 1, 2, 3)
		reaches(private.ForSubagent(), 1, 4, 0)
		if slices.Contains(all.links[1].Ports(), 5432) {
			t.Error("a service's own port is taken for another's")
		}

		want(t, ask(private, rpc.ServiceStop, "shared"), 1, "only that one can stop it")
		want(t, ask(private, rpc.ServiceLogs, "later"), 1, "has not been started")
		want(t, ask(private, rpc.ServiceStop, "own"), 0, "")
		reaches(private, 1, 0, 0)
		reaches(root, 1, 2, 3)
	})
}

func TestAListedServiceReachesNoAgentsService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, all := NewSet(t.Context()), new(instances)
		all.start(t, root, images(t, Definition{Name: "db"}))
		want(t, root.Answer(t.Context(), startRequest("web", 80), listening(), serving(listening())), 0, "running")
		synctest.Wait()
		if root.outer.Connect(t.Context(), 80, nil) || len(all.links[0].Ports()) > 0 {
			t.Error("a subagent could reach the root's service through the database")
		}
		want(t, root.Answer(t.Context(), startRequest("db"), listening(), Launch{}), 1, "has its own command")
		want(t, root.Answer(t.Context(), startRequest("x", 5432), listening(), Launch{}), 1, "db has port 5432")
		want(t, ask(root, rpc.ServiceStart, "redis"), 2, "no service redis, only db")
		root.StopAll()
		if all.at(root, 5432) != 1 {
			t.Error("the database has ended with the agent's own services")
		}
	})
}

func TestEachAgentHearsOnceThatAListedServiceHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, all := NewSet(t.Context()), new(instances)
		all.start(t, root, images(t, Definition{Name: "db"}))
		sub := root.ForSubagent()
		root.outer.find("db").Stop(errors.New("it crashed"))
		synctest.Wait()
		for _, set := range []*Set{root, sub} {
			if first, second := set.News(), set.News(); len(first) != 1 || len(second) > 0 {
				t.Errorf("the news are %q, then %q", first, second)
			}
		}
		want(t, ask(sub, rpc.ServiceStart, "db"), 0, "db is running")
		if all.at(root, 5432) != 2 {
			t.Error("the root does not reach the new instance")
		}
	})
}

func TestAListedServiceIsReadyWithItsPortsAndItsProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := func(d Definition, config container.ImageConfig, probeAfter time.Duration) error {
			prepared, _ := prepare(config, d)
			stop, err := NewSet(t.Context()).StartListed(t.Context(), prepared, func(*Image, *Set) Launch {
				launch := new(instances).launch(nil, nil)
				return Launch{Run: func(ctx context.Context, one *Service, started func(container.Link)) string {
					_, _ = io.WriteString(&one.Log, "chroot: Operation not permitted\n")
					probe := func() { one.AnswerProbe(ctx, rpc.Service{Verb: rpc.ServiceReady}) }
					defer time.AfterFunc(probeAfter, probe).Stop()
					return launch.Run(ctx, one, started)
				}}
			})
			stop()
			return err
		}
		exposesMore := database()
		exposesMore.Ports = []uint16{15, 5432}
		began := time.Now()
		err := start(Definition{Ready: "x"}, exposesMore, time.Minute)
		if err != nil || time.Since(began) < time.Minute {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		for want, d := range map[string]Definition{
			"did not open its ports within 2m0s":    {Ports: []string{"15", "5432"}},
			"did not pass its readiness check":      {Ready: "x"},
			"name that one as `user`. Its output e": {Ready: "x"},
		} {
			if err := start(d, exposesMore, time.Hour); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}
