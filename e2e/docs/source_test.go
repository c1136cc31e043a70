package docs

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Each third-level heading of the page quotes messages, with … for a part that varies.
func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var literals []string
	for _, name := range filesEndingIn(t, ".go") {
		if !strings.HasSuffix(name, "_test.go") {
			literals = append(literals, stringLiterals(t, name)...)
		}
	}
	p := readPage(t, "docs/troubleshooting.md")
	quoted := 0
	for _, h := range p.headings {
		if h.level == 3 && len(h.spans) == 0 {
			t.Errorf("%s: a heading quotes no message", p.path)
		}
		for _, message := range h.spans {
			quoted++
			pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(message), "…", ".+"))
			if !slices.ContainsFunc(literals, pattern.MatchString) {
				t.Errorf("%s: no string in the source has %q", p.path, message)
			}
		}
	}
	if quoted == 0 {
		t.Errorf("%s quotes no message", p.path)
	}
}

// stringLiterals returns a Go file's strings, with those that are joined by + as one.
func stringLiterals(t *testing.T, name string) []string {
	source, err := fs.ReadFile(repository, name)
	check(t, err)
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(name, -1, len(source)), source, nil, 0)
	var literals []string
	var previous, beforePrevious token.Token
	for previous != token.EOF {
		_, current, quoted := s.Scan()
		if current == token.STRING {
			literal, err := strconv.Unquote(quoted)
			check(t, err)
			if previous == token.ADD && beforePrevious == token.STRING {
				literals[len(literals)-1] += literal
			} else {
				literals = append(literals, literal)
			}
		}
		previous, beforePrevious = current, previous
	}
	return literals
}

var (
	testName     = regexp.MustCompile(`^((Test|Fuzz)[A-Z]\w*|\w+\.txtar)$`)
	testFunction = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
)

func TestSecurityPageNamesTestsThatExist(t *testing.T) {
	functions := map[string]bool{}
	for _, name := range filesEndingIn(t, ".go") {
		source, err := fs.ReadFile(repository, name)
		check(t, err)
		for _, match := range testFunction.FindAllSubmatch(source, -1) {
			functions[string(match[1])] = true
		}
	}
	p := readPage(t, "docs/design/security.md")
	for _, span := range p.spans {
		if testName.MatchString(span) && !functions[span] && !exists("e2e/testdata/"+span) {
			t.Errorf("%s: there is no test %s", p.path, span)
		}
	}
}
