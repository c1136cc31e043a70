package config

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// parseYAML returns the root of a file's one document, or nil for an empty file. Aliases are not expanded.
func parseYAML(path string, data []byte) (*yaml.Node, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text = textfile.Plain(text)
	if line := lineStarting(text, "```"); line > 0 {
		return nil, fmt.Errorf("%s:%d: remove the ``` lines, which are Markdown", path, line)
	}
	tabbed := lineStarting(text, "\t")
	text = indentWithSpaces(text)
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && tabbed > 0:
			return nil, fmt.Errorf("%w; line %d is indented with a tab, so try spaces",
				syntaxError(path, text, err), tabbed)
		case err != nil:
			return nil, syntaxError(path, text, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a second document starts here; remove the ---", path, document.Line)
		case countNodes(document.Content[0], maxNodes) < 0:
			return nil, fmt.Errorf("%s: the file is over the limit of 20,000 keys and values, "+
				"counting an alias as all that it stands for; shorten it", path)
		default:
			root = document.Content[0]
		}
	}
}

// maxNodes bounds the work that aliases can cause.
const maxNodes = 20_000

// countNodes subtracts a node and its descendants from budget, and stops once that is negative.
func countNodes(node *yaml.Node, budget int) int {
	budget--
	for _, child := range target(node).Content {
		if budget < 0 {
			break
		}
		budget = countNodes(child, budget)
	}
	return budget
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// lineStarting returns the number of the first line with a prefix, or 0.
func lineStarting(text, prefix string) int {
	lines := strings.Split(text, "\n")
	return 1 + slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, prefix) })
}

// indentWithSpaces replaces each tab, which YAML forbids, with the file's smallest indent. Keys and sections have
// different names, so a wrong guess gives an error and not another meaning.
func indentWithSpaces(text string) string {
	width := 4
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeft(line, " "); rest != line && strings.TrimSpace(rest) != "" && rest[0] != '#' {
			width = min(width, len(line)-len(rest))
		}
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		rest := strings.TrimLeft(line, " \t")
		out.WriteString(strings.ReplaceAll(line[:len(line)-len(rest)], "\t", strings.Repeat(" ", width)))
		if item, ok := strings.CutPrefix(rest, "-\t"); ok {
			rest = "- " + item
		}
		out.WriteString(rest)
	}
	return out.String()
}

// syntaxError quotes nothing of the file, which may hold a key.
func syntaxError(path, text string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.Contains(message, "anchor") || strings.Contains(message, "cannot start any token") ||
		strings.Contains(message, "alphabetic or numeric") {
		if line := lineWithBareSign(text); line > 0 {
			return fmt.Errorf(`%s:%d: put quotes around a value that starts with * or @, as in "*.pem" or "@npm"`,
				path, line)
		}
	}
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		number, reason, _ := strings.Cut(rest, ": ")
		if _, err := strconv.Atoi(number); err == nil {
			path, message = path+":"+number, reason
		}
	}
	if strings.Contains(message, "max depth") {
		return fmt.Errorf("%s: the file is nested beyond the limit of 10,000 levels; "+
			"no setting needs more than 4", path)
	} else if strings.Contains(message, "anchor") {
		message = "an alias has no anchor"
	}
	return fmt.Errorf("%s: the file is not valid YAML (%s); "+
		"check the indentation, the quotes, and the space after each colon", path, message)
}

// lineWithBareSign finds the first unquoted value that starts with * or @, for which the library reports no line.
func lineWithBareSign(text string) int {
	anchors := map[string]bool{}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		isSeparator := func(r rune) bool { return strings.ContainsRune(" \t[]{},", r) }
		for word := range strings.FieldsFuncSeq(line, isSeparator) {
			if word[0] == '&' {
				anchors[word[1:]] = true
			} else if word[0] == '@' || word[0] == '*' && !anchors[word[1:]] {
				return i + 1
			}
		}
	}
	return 0
}
