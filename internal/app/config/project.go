package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// anyValue marks a setting that a project may ask for with any value.
func anyValue(string) error { return nil }

// ownValue refuses the form of a variable that passes on the user's value.
func ownValue(text string) error {
	if !strings.Contains(text, "=") {
		return errors.New("cannot read your environment variables; write NAME=VALUE, or give --env yourself")
	}
	return nil
}

// request is what a file of a project asks for. It takes effect whole, and only with the user's trust.
type request struct {
	path string
	// values are by Setting.Key.
	values map[string][]value
	// lines are what the user is shown, and all that the trust covers.
	lines []string
}

func (r *request) add(s Setting, v value) {
	if r.values == nil {
		r.values = map[string][]value{}
	}
	v.rank = rankProject
	r.values[s.Key] = append(r.values[s.Key], v)
	// Quotes keep a value from passing for further lines.
	text := v.text
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		text = fmt.Sprintf("%q", text)
	}
	r.lines = append(r.lines, s.Key+": "+text)
}

func (r request) shown() string { return "  " + strings.Join(r.lines, "\n  ") }

// asks reports whether a value of a workspace's file is a request, and not a tightening or a mistake.
func (s Setting) asks(v value) bool { return s.project != nil && s.project(v.text) == nil }

// readRequest returns what a workspace's file asks for. Whatever else is wrong with the file, tighten reports.
func readRequest(root string, settings []Setting) request {
	r := request{path: filepath.Join(root, workspaceFile)}
	data, err := readWorkspaceFile(root, workspaceFile)
	if err != nil {
		return r
	}
	file, _ := parseFile(r.path, data, settings)
	for _, s := range settings {
		for _, v := range file.values[s.Key] {
			if s.asks(v) {
				r.add(s, v)
			}
		}
	}
	return r
}

// granted returns the values that the project at root adds to the user's own.
func (c *Config) granted(root string, from userInput) (map[string][]value, error) {
	r := readRequest(root, from.settings)
	if len(r.lines) == 0 || sameFile(r.path, c.File) {
		return nil, nil
	}
	if trusted, err := decide(root, r, from.in); trusted || err != nil {
		return r.values, err
	}
	var keys []string
	for _, s := range from.settings {
		if len(r.values[s.Key]) > 0 {
			keys = append(keys, s.Key)
		}
	}
	c.Warnings = append(c.Warnings, fmt.Sprintf("ignored %s in %s, which %s; read it, then run "+
		"`nestbox config trust %s` or give --trust", strings.Join(keys, ", "), r.path, distrust(root, r), workspaceFile))
	return nil, nil
}
