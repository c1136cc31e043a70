package container_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
)

func TestFindUser(t *testing.T) {
	passwd := func() (string, error) { return "root:x:0:0::/:\nnode:x:1000:100::/:\nbroken:x:a:b::/:\n", nil }
	for text, want := range map[string]string{
		"node": "{1000 100 node}", "node:5": "{1000 5 node}", "4242": "{4242 4242 user}", "4242:0": "{4242 0 user}",
		"postgres": "has no user", "broken": "has no user",
		"-1": "not a user", "4294967295": "not a user", ":5": "not a user", "node:": "not a user",
		"node:staff": "not a user", "a b": "not a user", "1:2:3": "not a user",
	} {
		if got := fmt.Sprint(container.FindUser(text, passwd)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
