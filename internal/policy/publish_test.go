package policy

import (
	"fmt"
	"strings"
	"testing"
)

func TestParsePublish(t *testing.T) {
	for spec, want := range map[string]string{
		"8000":            "[{127.0.0.1:8000 8000}]",
		"9000:80/tcp":     "[{127.0.0.1:9000 80}]",
		"0:80":            "[{127.0.0.1:0 80}]",
		"0.0.0.0:9000:80": "[{0.0.0.0:9000 80}]",
		"[::1]:9000:80":   "[{[::1]:9000 80}]",
		"90-91:80-81":     "[{127.0.0.1:90 80} {127.0.0.1:91 81}]",
		"53/udp":          "only TCP",
		"1-2000":          "100 ports",
		"90-99:80":        "write PORT",
		"0":               "write PORT",
		"localhost:1:2":   "write PORT",
		"":                "write PORT",
	} {
		mappings, err := ParsePublish(spec)
		if got := fmt.Sprint(mappings, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", spec, got, want)
		}
	}
}
