package modeltest

import (
	"strings"
	"testing"
)

// WantError checks that err holds each part, and does not show Key.
func WantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), Key[:8]) {
		t.Errorf("error %q shows the key", err)
	}
}

// WantParts checks that body has each part, and none of those that start with "!".
func WantParts(t *testing.T, body string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text, absent := strings.CutPrefix(part, "!"); strings.Contains(body, text) == absent {
			t.Errorf("want %s in %s", part, body)
		}
	}
}
