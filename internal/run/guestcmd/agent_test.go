package guestcmd

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseAgent(t *testing.T) {
	for line, want := range map[string]string{
		"--allow-host a fix --allow-host=b it": "fix it [a b] 0",
		"--max-tokens 0.5k -- --max-tokens 1":  "--max-tokens 1 [] 500",
		"fix --max-tokens":                     "--max-tokens needs a value",
		"--max-tokens 0 fix":                   "a whole number of at least 1",
		"--max-tokens fix":                     "a whole number of at least 1",
		"--no-merge --read-only fix":           "not both",
		"--no-net fix":                         "unknown option",
	} {
		spawn, err := ParseAgent(strings.Fields(line), nil)
		got := fmt.Sprint(spawn.Task, " ", spawn.AllowHosts, spawn.MaxTokens)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("agent %s: got %q, want %q", line, got, want)
		}
	}
}
