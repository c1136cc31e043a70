package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/policy"
)

func checkValues[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		if got, err := parse(text); err == nil {
			t.Errorf("%q gives %v, want an error", text, got)
		}
	}
}

func TestSizes(t *testing.T) {
	checkValues(t, size(1<<20),
		map[string]int64{
			"512m": 512 << 20, "2G": 2 << 30, "2Gi": 2 << 30, "1.5 GiB": 3 << 29, "1048576": 1 << 20,
			"0": Off, "OFF": Off,
		},
		"", "512", "-1", "lots", "2x", "1,5g", "NaN", "1e30g")
}

func TestDurations(t *testing.T) {
	checkValues(t, parseDuration,
		map[string]time.Duration{
			"30": 30 * time.Second, "0.5": time.Second / 2, "1h 30M": 90 * time.Minute, "1d": 24 * time.Hour,
			"0": Off, "none": Off,
		},
		"", "-1", "soon", "inf", "99999999999h")
}

func TestCounts(t *testing.T) {
	checkValues(t, countOrOff(1),
		map[string]int{
			"7": 7, "10_000": 10_000, "200K": 200_000, "1.1k": 1100, "4.1m": 4_100_000, "8.2m": 8_200_000,
			"1e6": 1e6, "unlimited": Off,
		},
		"", "k", "0", "-1", "1.5", "1.000", "1,000", "NaN", "inf", "1e30")
	checkValues(t, count(0), map[string]int{"0": 0}, "off")
	checkValues(t, parsePIDs, map[string]int{"0": Off, "32": 32}, "31")
	checkValues(t, parseCPUs, map[string]float64{"0.5": 0.5, "0": Off, "off": Off}, "", "0.001", "-2", "NaN", "inf")
}

func TestMounts(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	withColon := filepath.Join(home, "12:30")
	if err := os.Mkdir(withColon, 0o700); err != nil {
		t.Fatal(err)
	}
	checkValues(t, parseMount, map[string]policy.Mount{
		"data":              {Source: "data"},
		"data:rw":           {Source: "data", Writable: true},
		"data:/in:ro":       {Source: "data", Target: "/in"},
		"~/data:/in:rw":     {Source: home + "/data", Target: "/in", Writable: true},
		withColon:           {Source: withColon},
		withColon + ":/mnt": {Source: withColon, Target: "/mnt"},
	}, "", ":rw", ":/in", "data:", "data:in", "data:/in:z")
}

func TestEnv(t *testing.T) {
	t.Setenv("FROM_HOST", "value")
	checkValues(t, parseEnv, map[string]string{"A=b=c, d": "A=b=c, d", "_1=": "_1=", "FROM_HOST": "FROM_HOST=value"},
		"", "=b", "1A=b", "A B=c", "NOT_SET_ANYWHERE")
}
