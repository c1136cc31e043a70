package guestcmd

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseService(t *testing.T) {
	for line, want := range map[string]string{
		"start web --port 80 -p=81 -- sh -c x -- --help": "start web [80 81] [sh -c x -- --help]",
		"start --port=80 web -- x":                       "start web [80] [x]",
		"logs web":                                       "logs web [] []",
		"list":                                           "list  [] []",
		"":                                               "write start",
		"start web python3 -m http.server":               "put -- before",
		"start web --port 80":                            "no command",
		"start web --port":                               "takes a number",
		"start web --port 70000 -- x":                    "takes a number",
		"start web --port 61080 -- x":                    "reserved",
		"start web -p 1 -p 1 -- x":                       "twice",
		"start a/b -- x":                                 "a name of",
		"stop":                                           "a name of",
		"stop a b":                                       "one name",
		"logs -f web":                                    "unknown option -f",
		"stop web -- x":                                  "only start",
	} {
		r, err := parseService(strings.Fields(line))
		got := fmt.Sprintf("%s %s %v %v", r.Verb, r.Name, r.Ports, r.Argv)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("svc %s: got %q, want %q", line, got, want)
		}
	}
}
