package protocol

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestApplyUndoesSince(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []string{"", "=", "a=b", "\n", "\xff"}
	draw := func() Variables {
		v := Variables{}
		for range random.IntN(6) {
			v[string(rune('A'+random.IntN(5)))] = values[random.IntN(len(values))]
		}
		return v
	}
	for range 500 {
		base, want := draw(), draw()
		changes, dropped := want.Since(base)
		got := maps.Clone(base)
		got.Apply(changes)
		if !maps.Equal(got, want) || len(dropped) > 0 {
			t.Fatalf("%q and %q give %q, want %q", base, changes, got, want)
		}
	}
}

func TestSinceLeavesOut(t *testing.T) {
	large := strings.Repeat("x", maxVariable-2)
	env := Variables{
		"A": large + "x", "B": large, "C": large, "D": large, "E": large, "F": large, "G": "small",
		"SAME": "1", "PWD": "/new", "_": "ls",
	}
	changes, dropped := env.Since(Variables{"SAME": "1", "PWD": "/old", "SHLVL": "1"})
	carried := Variables{}
	carried.Apply(changes)
	names := slices.Sorted(maps.Keys(carried))
	if len(changes) != 5 || strings.Join(names, "") != "BCDEG" || !slices.Equal(dropped, []Raw{"A", "F"}) {
		t.Errorf("%d changes carry %q, and %q are dropped", len(changes), names, dropped)
	}
}
