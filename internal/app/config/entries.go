package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/shell"

	"github.com/nestbox/nestbox/internal/base/suggest"
)

// This file reads the sections that map names to entries, such as services. Each entry becomes one value of a list: a
// line of JSON.

// entryKeys holds the reader of each key that an entry may have. It is given the key's path, for its messages.
type entryKeys map[string]func(what string, node *yaml.Node)

// readEntry reports whether nothing is wrong with an entry. advice explains keys that users know from elsewhere.
func (p *fileParser) readEntry(what string, entry *yaml.Node, keys entryKeys, advice map[string]string) bool {
	before, names := len(p.problems), slices.Sorted(maps.Keys(keys))
	for key, node := range p.pairs(entry, what) {
		unknown := fmt.Sprintf("unknown key %s in %s; ", keyName(key), what)
		switch near := suggest.Closest(key.Value[:min(len(key.Value), 64)], names); {
		case keys[key.Value] != nil && isNull(node):
		case keys[key.Value] != nil:
			keys[key.Value](what+"."+key.Value, node)
		case advice[key.Value] != "":
			p.problem(key, unknown+advice[key.Value])
		case near != "":
			p.problem(key, unknown+"did you mean "+near+"?")
		default:
			p.problem(key, unknown+"there are "+strings.Join(names, ", "))
		}
	}
	return len(p.problems) == before
}

// addEntry adds the text of an entry to a setting's values.
func (p *fileParser) addEntry(key string, name *yaml.Node, text string) {
	p.values[key] = append(p.values[key], value{text: text, source: p.position(name), rank: rankFile, file: p.path})
}

// entryText returns an entry, which holds only strings, numbers and switches, as a line of JSON.
func entryText[T any](entry T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(entry)
	return strings.TrimSpace(text.String())
}

// scalar returns a value as it was written, so that 1.10 and no stay what they are.
func (p *fileParser) scalar(what string, node *yaml.Node) string {
	switch node = target(node); {
	case node.Kind != yaml.ScalarNode:
		p.problem(node, what+` takes a plain value here; put quotes around one with brackets or ": "`)
	case !strings.HasPrefix(node.Tag, "!!") || node.Tag == "!!binary":
		p.problem(node, what+": put quotes around a value that starts with !")
	case strings.Trim(node.Value, curlyQuotes) != node.Value:
		p.problem(node, what+` has curly quotes; write straight ones (")`)
	case strings.ContainsRune(node.Value, 0):
		p.problem(node, what+" holds a NUL character; remove it")
	}
	return node.Value
}

func (p *fileParser) textInto(to *string) func(string, *yaml.Node) {
	return func(what string, node *yaml.Node) { *to = strings.TrimSpace(p.scalar(what, node)) }
}

func (p *fileParser) switchInto(to *bool) func(string, *yaml.Node) {
	return func(what string, node *yaml.Node) {
		var err error
		if *to, err = parseSwitch(node.Value); err != nil {
			p.problem(node, what+": "+err.Error())
		}
	}
}

// listInto reads a list, or one value.
func (p *fileParser) listInto(to *[]string) func(string, *yaml.Node) {
	return func(what string, node *yaml.Node) {
		items := []*yaml.Node{node}
		if node.Kind == yaml.SequenceNode {
			items = node.Content
		}
		for _, item := range items {
			*to = append(*to, p.scalar(what, item))
		}
	}
}

// wordsInto reads a program's arguments: a list, or one text that is split as a shell would.
func (p *fileParser) wordsInto(to *[]string) func(string, *yaml.Node) {
	return func(what string, node *yaml.Node) {
		if node.Kind != yaml.ScalarNode {
			p.listInto(to)(what, node)
			return
		}
		// Each variable leaves a mark that no text has.
		words, err := shell.Fields(p.scalar(what, node), func(name string) string {
			if name == "IFS" {
				return ""
			}
			return "\x00"
		})
		*to = words
		if err != nil || strings.Contains(strings.Join(words, ""), "\x00") {
			p.problem(node, what+` is not run by a shell; write a list, such as ["sh", "-c", "…"]`)
		}
	}
}

// variablesInto reads a mapping of names to values, or a list of NAME=VALUE. A name without a value stays alone.
func (p *fileParser) variablesInto(to *[]string) func(string, *yaml.Node) {
	return func(what string, node *yaml.Node) {
		if node.Kind != yaml.MappingNode {
			p.listInto(to)(what, node)
			return
		}
		for name, text := range p.pairs(node, what) {
			if isNull(text) {
				*to = append(*to, name.Value)
			} else {
				*to = append(*to, name.Value+"="+p.scalar(what, text))
			}
		}
	}
}

// hideValues returns NAME=VALUE entries as `nestbox config` shows them.
func hideValues(entries []string) (shown []string) {
	for _, entry := range entries {
		shown = append(shown, redactEnv(entry))
	}
	return shown
}
