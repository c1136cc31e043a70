package policy

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/policy/risk"
)

func words(text string) []string { return append([]string(nil), strings.Fields(text)...) }

func TestIntersect(t *testing.T) {
	type p = Permissions
	for name, c := range map[string]struct {
		want, limit, got Permissions
		dropped          []string
	}{
		"switches of the limit": {
			want:  p{NoUndo: true},
			limit: p{ReadOnly: true, Review: true, FullOutput: true},
			got:   p{ReadOnly: true, Review: true, FullOutput: true},
		},
		"tiers": {
			want:  p{Approve: risk.High, MaxRisk: risk.Low},
			limit: p{Approve: risk.None, MaxRisk: risk.High},
			got:   p{Approve: risk.None, MaxRisk: risk.Low},
		},
		"rules": {
			want:  p{Rules: risk.Rules{Forbidden: words("b"), Allowlist: words("x y")}},
			limit: p{Rules: risk.Rules{Forbidden: words("b a"), Allowlist: words("y z"), DoubleConfirm: words("rm")}},
			got:   p{Rules: risk.Rules{Forbidden: words("a b"), Allowlist: words("y"), DoubleConfirm: words("rm")}},
		},
		"own profile":       {want: p{Profile: "dev"}, limit: p{Profile: "prod"}, got: p{Profile: "dev"}},
		"inherited profile": {limit: p{Profile: "prod"}, got: p{Profile: "prod"}},
		"masks": {
			want:    p{Mask: words("b"), Unmask: words("x y")},
			limit:   p{Mask: words("a"), Unmask: words("y z")},
			got:     p{Mask: words("a b"), Unmask: words("y")},
			dropped: []string{"--unmask x"},
		},
		"environment": {
			want:    p{Env: words("A=1 B=2 C=secret")},
			limit:   p{Env: words("A B=other D")},
			got:     p{Env: words("A=1 B=2")},
			dropped: []string{"--env C"},
		},
		"hosts and ports": {
			want:    p{Network: Network{Allow: words("x.a.test b.test"), Publish: words("80 81")}},
			limit:   p{Network: Network{Allow: words("*.a.test"), Deny: words("c.test"), Publish: words("81")}},
			got:     p{Network: Network{Allow: words("x.a.test"), Deny: words("c.test"), Publish: words("81")}},
			dropped: []string{"--allow-host b.test", "--publish 80"},
		},
		"an open limit covers only public names": {
			want:    p{Network: Network{Allow: words("a.test private:b.test")}},
			limit:   p{Network: Network{Open: true}},
			got:     p{Network: Network{Allow: words("a.test")}},
			dropped: []string{"--allow-host private:b.test"},
		},
		"an open network shrinks to the limit's public names": {
			want:    p{Network: Network{Open: true}},
			limit:   p{Network: Network{Allow: words("a.test private:b.test")}},
			got:     p{Network: Network{Allow: words("a.test")}},
			dropped: []string{"--network open"},
		},
		"mounts": {
			want:    p{Mounts: []Mount{{"/a", "/in", true}, {"/b", "", true}, {"/c", "", false}, {"/d", "", true}}},
			limit:   p{Mounts: []Mount{{"/a", "/other", true}, {"/b", "", false}}},
			got:     p{Mounts: []Mount{{"/a", "/in", true}, {"/b", "", false}}},
			dropped: []string{"--mount /b:rw", "--mount /c", "--mount /d:rw"},
		},
		"confined": {
			want:    p{Network: Network{Open: true, Deny: words("a.test")}, Mounts: []Mount{{"/a", "", true}}},
			limit:   p{Confined: true, Network: Network{Open: true}, Mounts: []Mount{{"/a", "", true}}},
			got:     p{Confined: true, ReadOnly: true, Mounts: []Mount{{"/a", "", false}}},
			dropped: []string{"--network open", "--mount /a:rw"},
		},
	} {
		got, dropped := Intersect(c.want, c.limit)
		if !reflect.DeepEqual(got, c.got) || !slices.Equal(dropped, c.dropped) {
			t.Errorf("%s:\n got %+v, %q\nwant %+v, %q", name, got, dropped, c.got, c.dropped)
		}
	}
}

// A field that Intersect leaves out would be zero in every result, which for some is the loosest value.
func TestIntersectCoversEveryField(t *testing.T) {
	unset := map[string]bool{}
	eachField(Permissions{}, func(name string, _ reflect.Value) { unset[name] = true })
	forPairs(t, func(a, b Permissions) bool {
		got, _ := Intersect(a, b)
		eachField(got, func(name string, value reflect.Value) {
			if !value.IsZero() {
				delete(unset, name)
			}
		})
		return true
	})
	if len(unset) > 0 {
		t.Errorf("never set: %v", unset)
	}
}

func eachField(p Permissions, visit func(name string, value reflect.Value)) {
	for _, value := range []reflect.Value{reflect.ValueOf(p), reflect.ValueOf(p.Network), reflect.ValueOf(p.Rules)} {
		for field, inner := range value.Fields() {
			visit(field.Name, inner)
		}
	}
}

func TestIntersectIsNeverLooserThanEitherSide(t *testing.T) {
	forPairs(t, func(a, b Permissions) bool {
		got, _ := Intersect(a, b)
		return subset(abilities(got), abilities(a)) && subset(abilities(got), abilities(b))
	})
}

func TestIntersectIsIdempotent(t *testing.T) {
	forPairs(t, func(a, b Permissions) bool {
		once, _ := Intersect(a, b)
		twice, dropped := Intersect(once, b)
		return reflect.DeepEqual(once, twice) && dropped == nil && once.Within(a) && once.Within(b)
	})
}

func TestIntersectWithItselfLosesNothing(t *testing.T) {
	forPairs(t, func(p, _ Permissions) bool {
		got, dropped := Intersect(p, p)
		return slices.Equal(abilities(got), abilities(p)) && dropped == nil && p.Within(p)
	})
}

func TestIntersectDoesNotChangeItsArguments(t *testing.T) {
	forPairs(t, func(a, b Permissions) bool {
		before := fmt.Sprint(a, b)
		Intersect(a, b)
		return fmt.Sprint(a, b) == before
	})
}

func TestWithinSeesEveryGain(t *testing.T) {
	forPairs(t, func(a, b Permissions) bool {
		// Two random values are hardly ever close, so the limit is a with one field of b.
		for i := range reflect.TypeOf(a).NumField() {
			limit := a
			reflect.ValueOf(&limit).Elem().Field(i).Set(reflect.ValueOf(b).Field(i))
			if a.Within(limit) && !subset(abilities(a), abilities(limit)) {
				return false
			}
		}
		return true
	})
}

func forPairs(t *testing.T, holds func(a, b Permissions) bool) {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		if a, b := randomPermissions(r), randomPermissions(r); !holds(a, b) {
			t.Fatalf("does not hold for\n%+v\n%+v", a, b)
		}
	}
}

// reaches says which connections each host rule allows, independently of package egress.
var reaches = map[string]string{
	"a.test":         "a:80 a:443",
	"a.test:443":     "a:443",
	"a.test:22":      "a:22",
	"x.a.test":       "x.a:80 x.a:443",
	"*.a.test":       "x.a:80 x.a:443 y.a:80 y.a:443",
	"private:a.test": "a:80 a:443 private-a:80 private-a:443",
	"10.0.0.0/8":     "private-range:80",
}

const (
	hostRules     = "a.test a.test:443 a.test:22 x.a.test *.a.test private:a.test 10.0.0.0/8"
	publicTargets = "a:80 a:443 a:22 x.a:80 x.a:443 y.a:80 y.a:443 other:80"
	items         = "a b c"
)

func randomPermissions(r *rand.Rand) Permissions {
	flip := func() bool { return r.IntN(2) == 0 }
	some := func(text string) []string {
		list := slices.DeleteFunc(words(text), func(string) bool { return flip() })
		r.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		return list
	}
	p := Permissions{
		ReadOnly: flip(), Review: flip(), NoUndo: flip(), FullOutput: flip(), Confined: r.IntN(5) == 0,
		FinalNetwork: flip(),
		Network: Network{
			Open: flip(), Allow: some(hostRules), Deny: some("a.test:22 x.a.test"), Publish: some(items),
		},
		Approve: risk.Tier(r.IntN(4)), MaxRisk: risk.Tier(r.IntN(4)),
		Rules:   risk.Rules{Forbidden: some(items), Allowlist: some(items), DoubleConfirm: some(items)},
		Profile: strings.Join(some(items), ""),
		Mask:    some(items), Unmask: some(items), Env: some("A=1 A=2 B C=1"), Credentials: some(items),
	}
	for _, source := range some("a a b c") {
		p.Mounts = append(p.Mounts, Mount{Source: source, Writable: flip()})
	}
	return p
}

// abilities lists what p lets an agent do, out of all that randomPermissions can allow. It does not use Intersect.
func abilities(p Permissions) (can []string) {
	add := func(ability string, allowed bool) {
		if allowed {
			can = append(can, ability)
		}
	}
	add("write", !p.ReadOnly && !p.Confined)
	add("skip review", !p.Review)
	add("skip undo", p.NoUndo)
	add("skip the log", !p.FullOutput)
	add("be allowed a further host", !p.FinalNetwork)
	add("get a host approved", !p.Confined)
	for tier := range risk.Forbidden {
		add("run unapproved "+tier.String(), tier <= p.Approve)
		add("run "+tier.String(), tier <= p.MaxRisk)
	}
	for _, item := range words(items) {
		add("run "+item, !slices.Contains(p.Rules.Forbidden, item))
		add("run unconfirmed "+item, !slices.Contains(p.Rules.DoubleConfirm, item))
		add("run though forbidden "+item, slices.Contains(p.Rules.Allowlist, item))
		add("read "+item, !slices.Contains(p.Mask, item))
		add("read though masked "+item, slices.Contains(p.Unmask, item))
		add("publish "+item, slices.Contains(p.Network.Publish, item) && !p.Confined)
	}
	for _, entry := range p.Env {
		add("see $"+entry[:1], true)
	}
	for _, m := range p.Mounts {
		add("read mount "+m.Source, true)
		add("write mount "+m.Source, m.Writable && !p.Confined)
	}
	targets := func(rules []string) (all []string) {
		for _, rule := range rules {
			all = append(all, words(reaches[rule])...)
		}
		return all
	}
	allowed, denied := targets(p.Network.Allow), targets(p.Network.Deny)
	if p.Network.Open {
		allowed = append(allowed, words(publicTargets)...)
	}
	for _, target := range allowed {
		add("reach "+target, !slices.Contains(denied, target) && !p.Confined)
	}
	slices.Sort(can)
	return slices.Compact(can)
}

func subset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(item string) bool { return !slices.Contains(whole, item) })
}
