package svc

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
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
		r, err := parse(strings.Fields(line))
		got := fmt.Sprintf("%s %s %v %v", r.Verb, r.Name, r.Ports, r.Argv)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("svc %s: got %q, want %q", line, got, want)
		}
	}
}

func TestLogKeepsItsEnd(t *testing.T) {
	var log Log
	var all strings.Builder
	for i := range 30_000 {
		_, _ = fmt.Fprintln(&log, i)
		fmt.Fprintln(&all, i)
	}
	dropped := all.Len() - logSize
	if want := fmt.Sprintf("[%d earlier bytes dropped]\n%s", dropped, all.String()[dropped:]); log.String() != want || len(log.tail) > 2*logSize {
		t.Errorf("the log holds %d bytes, and starts with %.60q", len(log.tail), log.String())
	}
}
