package main

import "testing"

func TestQuantiles(t *testing.T) {
	var forty series
	for i := 40; i > 0; i-- {
		forty = append(forty, float64(i))
	}
	for _, c := range []struct {
		samples     series
		median, p95 float64
	}{{series{7}, 7, 7}, {series{3, 1, 2}, 2, 3}, {forty, 20.5, 38}} {
		if median, p95 := c.samples.median(), c.samples.p95(); median != c.median || p95 != c.p95 {
			t.Errorf("%v: median %g and p95 %g, want %g and %g", c.samples, median, p95, c.median, c.p95)
		}
	}
}
