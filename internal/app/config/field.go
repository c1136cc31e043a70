package config

import (
	"runtime"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/number"
)

// field ties a setting to its field in a Config.
type field struct {
	set func(c *Config, text string) error
	// tightens reports whether next allows no more than now. If it is nil, a workspace's file cannot set it.
	tightens func(next, now *Config) bool
}

// into returns the field of a setting with one value. tightens may be nil.
func into[T comparable](at func(*Config) *T, parse func(string) (T, error), tightens func(next, now T) bool) field {
	f := field{set: func(c *Config, text string) error {
		value, err := parse(strings.TrimSpace(text))
		if err == nil {
			*at(c) = value
		}
		return err
	}}
	if tightens != nil {
		f.tightens = func(next, now *Config) bool {
			return *at(next) == *at(now) || tightens(*at(next), *at(now))
		}
	}
	return f
}

// onto returns the field of a list.
func onto[T any](at func(*Config) *[]T, parse func(string) (T, error)) field {
	return field{set: func(c *Config, text string) error {
		value, err := parse(text)
		if err == nil {
			*at(c) = append(*at(c), value)
		}
		return err
	}}
}

func lower[T int | int64 | float64 | time.Duration](next, now T) bool {
	return next != Off && (now == Off || next < now)
}

func fewerCPUs(next, now float64) bool {
	if now <= 0 {
		// More than the engine has would stop the run.
		return next > 0 && next <= float64(runtime.NumCPU())
	}
	return lower(next, now)
}

func fewerAgents(next, now int) bool {
	if now == 0 {
		// The default is not known before the engine answers, but is never under 2.
		return next <= 2
	}
	return next < now
}

func turnsOff(next, _ bool) bool { return !next }
func turnsOn(next, _ bool) bool  { return next }

func asIs(text string) (string, error)   { return text, nil }
func asPath(text string) (string, error) { return expandHome(text), nil }

func count(least int) func(string) (int, error) {
	return func(text string) (int, error) { return number.ParseCount(text, least) }
}

func countOrOff(least int) func(string) (int, error) {
	return func(text string) (int, error) { return parseCountOrOff(text, least) }
}

func size(least int64) func(string) (int64, error) {
	return func(text string) (int64, error) { return parseSize(text, least) }
}

func parsePIDs(text string) (int, error) {
	if text == "0" {
		return Off, nil
	}
	// The guest needs about 20 for its threads.
	return parseCountOrOff(text, 32)
}
