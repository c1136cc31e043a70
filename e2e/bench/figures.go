package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// series holds the samples of one figure.
type series []float64

func (s *series) addMS(d time.Duration) { *s = append(*s, float64(d)/float64(time.Millisecond)) }

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// p95 is by nearest rank, so it is always one of the samples.
func (s series) p95() float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(0.95*float64(len(s))))-1]
}

func heading(text string) { fmt.Printf("\n%s\n", text) }

func (s series) print(name, unit string) {
	fmt.Printf("  %-46s median %8.1f  p95 %8.1f %-5s n=%d\n", name, s.median(), s.p95(), unit, len(s))
}

func show(name string, value float64) { fmt.Printf("  %-46s %15.2f\n", name, value) }

func (b *bench) atMost(name string, value, target float64) {
	b.judge(name, value, fmt.Sprintf("at most %g", target), value <= target)
}

func (b *bench) atLeast(name string, value, target float64) {
	b.judge(name, value, fmt.Sprintf("at least %g", target), value >= target)
}

func (b *bench) judge(name string, value float64, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
		b.missed++
	}
	fmt.Printf("  %-46s %15.2f  %s: %s\n", name, value, target, verdict)
}
