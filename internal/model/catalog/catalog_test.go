package catalog

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestEveryRowIsPlausible(t *testing.T) {
	if _, err := time.Parse(time.DateOnly, Date()); err != nil {
		t.Error(err)
	}
	for row := range rows(models, "") {
		m := Lookup(row[0], row[1])
		if !m.Known || m.Window <= 0 || !reflect.DeepEqual(m, modelOf(row)) {
			t.Errorf("%q gives %+v", row, m)
		}
		if p := m.Price; p != nil && !(0 < p.CachedInput && p.CachedInput <= p.Input && p.Input <= p.CacheWrite) {
			t.Errorf("%q has the price %+v", row, p)
		}
		if !slices.ContainsFunc(Providers(), func(p Provider) bool { return p.Name == row[0] }) {
			t.Errorf("%q has no provider", row)
		}
	}
}

func TestLookup(t *testing.T) {
	embedded := models
	t.Cleanup(func() { models = embedded })
	models = "heading\n"
	for _, row := range []string{"a\tm-20250101\t1", "a\tm-mini\t2", "a\tm-mini:free\t3", "ab\tother\t4"} {
		models += row + "\t1\t1\t1\t1\t1\ttrue\ttrue\t\t\r\n"
	}
	for name, want := range map[string]float64{
		"m": 1, "m-20250101": 1, "m-latest": 1, "models/M-Mini": 2, "m-mini-2026-03-05": 2, "m-mini:nitro": 2,
		"m-mini:free": 3, "m-max": 0, "other": 0, "": 0,
	} {
		if got := Lookup("a", name); got.Known != (want > 0) || got.Known && got.Price.Input != want {
			t.Errorf("%q gives %+v, want the price %v", name, got, want)
		}
	}
}
