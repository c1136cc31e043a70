package config

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/base/suggest"
)

// fileParser walks a file's sections, keys and items, and no deeper, so aliases cannot multiply its work.
type fileParser struct {
	path     string
	settings []Setting
	sections []string
	values   map[string][]value
	profiles []profile
	problems []error
}

// parsedFile holds a file's values by Setting.Key, and its profiles.
type parsedFile struct {
	values   map[string][]value
	profiles []profile
}

// parseFile returns what a file says, and what is wrong with the rest of it.
func parseFile(path string, data []byte, settings []Setting) (parsedFile, []error) {
	root, err := parseYAML(path, data)
	if err != nil {
		return parsedFile{}, []error{err}
	} else if root == nil {
		return parsedFile{}, nil
	}
	p := &fileParser{path: path, settings: settings, values: map[string][]value{}}
	for _, s := range settings {
		if section, _, _ := strings.Cut(s.Key, "."); !slices.Contains(p.sections, section) {
			p.sections = append(p.sections, section)
		}
	}
	p.sections = append(p.sections, sectionProfiles)
	for section, body := range p.pairs(root, "the file") {
		if section.Value == sectionProfiles {
			p.readProfiles(body)
			continue
		}
		if section.Value == keyServices {
			p.readServices(body)
			continue
		}
		if section.Value == keyMCPServers {
			p.readMCPServers(body)
			continue
		}
		if !slices.Contains(p.sections, section.Value) {
			p.unknown("", section)
			continue
		}
		for key, node := range p.pairs(body, section.Value) {
			whole := section.Value + "." + key.Value
			if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Key == whole }); i >= 0 {
				p.read(settings[i], node)
			} else {
				p.unknown(section.Value, key)
			}
		}
	}
	return parsedFile{values: p.values, profiles: p.profiles}, p.problems
}

func (p *fileParser) position(node *yaml.Node) string { return fmt.Sprintf("%s:%d", p.path, node.Line) }

func (p *fileParser) problem(node *yaml.Node, text string) {
	p.problems = append(p.problems, fmt.Errorf("%s: %s", p.position(node), text))
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// pairs yields the first of each of a mapping's keys, with its value.
func (p *fileParser) pairs(node *yaml.Node, what string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if isNull(node) {
			return
		} else if node.Kind != yaml.MappingNode {
			p.problem(node, what+" must hold lines of the form `key: value`, with a space after the colon")
			return
		}
		lines := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			key := target(pair[0])
			if first, seen := lines[key.Value]; seen {
				p.problem(key, fmt.Sprintf("%s is also on line %d; keep one", keyName(key), first))
				continue
			}
			lines[key.Value] = key.Line
			if !yield(key, target(pair[1])) {
				return
			}
		}
	}
}

// keyName leaves out a value that a missing space has made a part of its key.
func keyName(key *yaml.Node) string {
	if i := strings.IndexAny(key.Value, ":= "); i >= 0 {
		return fmt.Sprintf("%.40q", key.Value[:i+1]+"…")
	}
	return fmt.Sprintf("%.40q", key.Value)
}

func (p *fileParser) read(s Setting, node *yaml.Node) {
	if s.Key == keyPrices {
		p.readPrices(node)
		return
	}
	if s.tree {
		p.readTree(s, node)
		return
	}
	if s.mapping && node.Kind == yaml.MappingNode {
		p.readMapping(s, node)
		return
	}
	items := []*yaml.Node{node}
	if s.Shape == List && node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	for _, item := range items {
		text := target(item).Value
		switch scalar := target(item); {
		case isNull(scalar):
		case scalar.Kind != yaml.ScalarNode && s.Shape == List:
			p.problem(item, s.Key+` takes a list of plain values, such as ["a", "b"]; `+
				`put quotes around one with brackets or ": "`)
		case scalar.Kind != yaml.ScalarNode:
			p.problem(item, s.Key+" takes one value")
		case !strings.HasPrefix(scalar.Tag, "!!") || scalar.Tag == "!!binary":
			p.problem(item, s.Key+": put quotes around a value that starts with !")
		case s.Shape == List && scalar.Style == 0 && strings.Contains(text, " - "):
			p.problem(item, s.Key+`: indent all items alike, or put quotes around one that holds " - "`)
		case item != scalar && len(text) > 1024:
			p.problem(item, s.Key+": an alias may stand for 1024 characters at most")
		case strings.Trim(text, curlyQuotes) != text:
			p.problem(item, s.Key+` has curly quotes; write straight ones (")`)
		case (s.Shape != List || s.path) && hasVariable(text):
			p.problem(item, s.Key+": variables are not expanded in this file; write the value itself")
		default:
			if s.path && text != "" && text[0] != ':' && !filepath.IsAbs(expandHome(text)) {
				// Join would also clean the :DST of a mount.
				text = filepath.Dir(p.path) + "/" + strings.TrimPrefix(text, "./")
			}
			v := value{text: text, source: p.position(item), rank: rankFile, file: p.path}
			p.values[s.Key] = append(p.values[s.Key], v)
		}
	}
}

func (p *fileParser) readMapping(s Setting, node *yaml.Node) {
	for key, item := range p.pairs(node, s.Key) {
		if item.Kind != yaml.ScalarNode || isNull(item) || !strings.HasPrefix(item.Tag, "!!") {
			p.problem(item, s.Key+" takes one text for each name; put quotes around one that starts with [, { or !")
			continue
		}
		v := value{text: key.Value + "=" + item.Value, source: p.position(key), rank: rankFile, file: p.path}
		p.values[s.Key] = append(p.values[s.Key], v)
	}
}

// hasVariable tells $NAME from an amount such as $1.50.
func hasVariable(text string) bool {
	return len(text) > 1 && text[0] == '$' && !strings.ContainsRune("0123456789. ", rune(text[1])) ||
		strings.Contains(text, "${")
}

const curlyQuotes = "“”‘’„«»"

// unknown reports a key of a section, or of the top level if section is "".
func (p *fileParser) unknown(section string, key *yaml.Node) {
	what, known := "unknown section "+keyName(key), p.sections
	if section != "" {
		what, known = "unknown key "+keyName(key)+" in "+section, nil
	}
	// A setting also answers to its whole key and to its flag.
	keys := map[string]string{}
	var everyName []string
	for _, s := range p.settings {
		home, name, _ := strings.Cut(s.Key, ".")
		if home == section {
			known = append(known, name)
		}
		for _, alias := range []string{name, s.Key, strings.ReplaceAll(s.Flag, "-", "_")} {
			if alias != "" && keys[alias] == "" {
				keys[alias], everyName = s.Key, append(everyName, alias)
			}
		}
	}
	word := strings.ReplaceAll(strings.ToLower(key.Value[:min(len(key.Value), 64)]), "-", "_")
	near := suggest.Closest(word, known)
	meant := keys[word]
	if meant == "" && near == "" {
		meant = keys[suggest.Closest(word, everyName)]
	}
	home, name, _ := strings.Cut(meant, ".")
	switch {
	case section != "" && slices.Contains(p.sections, word):
		p.problem(key, what+"; it is a section, so do not indent it")
	case meant != "" && home != section && near != word:
		p.problem(key, fmt.Sprintf("%s; did you mean %s, indented under %s?", what, name, home))
	case near != "":
		p.problem(key, what+"; did you mean "+near+"?")
	case meant != "":
		p.problem(key, what+"; did you mean "+name+"?")
	default:
		p.problem(key, what+"; there are "+strings.Join(known, ", "))
	}
}
