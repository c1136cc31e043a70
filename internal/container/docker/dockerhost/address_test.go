package dockerhost

import "testing"

func TestCompleteAddress(t *testing.T) {
	for address, want := range map[string]string{
		"box":                "tcp://box:2375",
		" box:1 ":            "tcp://box:1",
		":2376":              "tcp://localhost:2376",
		"tcp://":             "tcp://localhost:2375",
		"tcp://[::1]":        "tcp://[::1]:2375",
		"tcp://box:1/prefix": "tcp://box:1/prefix",
		"unix://":            "unix:///default",
		"unix:///a b":        "unix:///a b",
		"ssh://me@box:22":    "ssh://me@box:22",
		"":                   "",
		"/a.sock":            "",
		"http://box":         "",
		"tcp://unix:///a":    "",
		"tcp://box:port":     "",
		"tcp://box:70000":    "",
	} {
		got, err := completeAddress(address, "/default")
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", address, got, err, want)
		}
	}
}
