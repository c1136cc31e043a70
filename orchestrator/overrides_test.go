package orchestrator

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/sandbox"
)

func TestOnlyOverridesLoosenAResumedRun(t *testing.T) {
	const script = "task *\n= done"
	w, typed, other := newWorld(t), t.TempDir(), t.TempDir()
	r := w.start(script, Options{
		ReadOnly: true, Policy: Policy{Approve: "low", MaxRisk: "medium"}, Network: Network{Deny: []string{"a.test"}},
	})
	w.turn(r, "look")
	w.check(r.End(nil))

	resumed := w.start(script, Options{
		Resume: w.journalOf(r), Policy: Policy{Approve: "medium"}, Env: []string{"A=1", "B=2"},
		Network: Network{Open: true, Allow: []string{"a.test", "b.test"}},
		Mounts:  []sandbox.Mount{{Source: typed, Target: "/typed"}, {Source: other}},
		Secrets: Secrets{Unmask: []string{".env", "*.pem"}, Credentials: []Credential{
			{Name: "ONE", Hosts: "a.test", Value: "first value"}, {Name: "TWO", Hosts: "a.test", Value: "other value"},
		}},
		Overrides: Overrides{
			ReadOnly: true, Approve: true, Allow: []string{"a.test"}, Env: []string{"A"},
			Mounts: []string{typed + ":rw", other}, Unmask: []string{".env"},
			Credentials: []string{"ONE@a.test"},
		},
	})
	got := eventsOf[*journal.RunStart](w, resumed)[0].Policy
	if len(got.Mounts) != 1 || got.Mounts[0].Target != "/typed" || !got.Mounts[0].Writable {
		t.Errorf("the mounts are %+v", got.Mounts)
	}
	want := journal.Policy{
		Approve: "medium", MaxRisk: "medium", Network: "none", AllowHosts: []string{"a.test"}, Env: []string{"A"},
		Unmask: []string{".env"}, Credentials: []string{"ONE@a.test"}, Mounts: got.Mounts,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the policy is\n%+v, want\n%+v", got, want)
	}
}

func TestOnlyOverridesAddHostsToAResumedSetUp(t *testing.T) {
	options := Options{
		Environment: Environment{Install: []string{"make"}, Allow: []string{"x.old.test", "typed.test", "file.test"}},
		Overrides:   Overrides{SetupAllow: []string{"typed.test"}},
	}
	for want, recorded := range map[string]*journal.Environment{
		"x.old.test typed.test": {Hosts: []string{"*.old.test"}},
		"typed.test":            nil,
	} {
		p := plan{from: recordings{resumed: &transcript.Run{Environment: recorded}}}
		var warning string
		got, err := p.planEnvironment(options, func(text string) { warning = text })
		if err != nil || strings.Join(got.Network.Allow, " ") != want || strings.Join(got.Hosts, " ") != want ||
			!strings.Contains(warning, "--setup-allow-host file.test") {
			t.Errorf("got %+v, %v and the warning %q, want the hosts %s", got, err, warning, want)
		}
	}
}
