// Package docs checks the manual against the product: its examples, links, paths, commands, flags and error texts.
//
// A fenced block marked "console" is a terminal session that TestExamples runs. examples_test.go has its rules.
package docs

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

var repository = os.DirFS(root)

// page is what the tests need of one Markdown file.
type page struct {
	path     string
	links    []string
	headings []heading
	anchors  map[string]bool
	spans    []string
	blocks   []block
}

type heading struct {
	level int
	spans []string
}

// block is a fenced code block.
type block struct {
	line           int
	language, text string
	// notRun is set by a comment above the block: <!-- not run: REASON -->.
	notRun bool
}

// filesEndingIn lists the repository's own files, without test data, build output and hidden directories.
func filesEndingIn(t *testing.T, suffix string) []string {
	t.Helper()
	var names []string
	check(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || name == "dist" || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if !entry.IsDir() && strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
		return nil
	}))
	if len(names) == 0 {
		t.Fatalf("found no %s file", suffix)
	}
	return names
}

func allPages(t *testing.T) []page {
	var pages []page
	for _, name := range filesEndingIn(t, ".md") {
		pages = append(pages, readPage(t, name))
	}
	return pages
}

func readPage(t *testing.T, name string) page {
	source, err := fs.ReadFile(repository, name)
	check(t, err)
	return parsePage(name, source)
}

var notRunComment = regexp.MustCompile(`^<!-- not run: \S.* -->`)

func parsePage(name string, source []byte) page {
	p := page{path: name, anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	walk(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			p.spans = append(p.spans, plainText(node, source))
		case *ast.Heading:
			p.addHeading(node, source)
		case *ast.FencedCodeBlock:
			comment, ok := node.PreviousSibling().(*ast.HTMLBlock)
			p.blocks = append(p.blocks, block{
				line:     bytes.Count(source[:node.Pos()], []byte("\n")) + 1,
				language: string(node.Language(source)),
				text:     string(node.Lines().Value(source)),
				notRun:   ok && notRunComment.Match(comment.Lines().Value(source)),
			})
		}
	})
	return p
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// addHeading gives the heading the anchor that GitHub gives it.
func (p *page) addHeading(node *ast.Heading, source []byte) {
	base := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(plainText(node, source)), ""), " ", "-")
	anchor := base
	for n := 1; p.anchors[anchor]; n++ {
		anchor = base + "-" + strconv.Itoa(n)
	}
	p.anchors[anchor] = true

	h := heading{level: node.Level}
	walk(node, func(child ast.Node) {
		if child.Kind() == ast.KindCodeSpan {
			h.spans = append(h.spans, plainText(child, source))
		}
	})
	p.headings = append(p.headings, h)
}

// resolve splits a link into a path from the repository's root and an anchor. ok is false for a URL.
func (p *page) resolve(link string) (file, anchor string, ok bool) {
	if strings.Contains(link, "://") {
		return "", "", false
	}
	file, anchor, _ = strings.Cut(link, "#")
	if file == "" {
		return p.path, anchor, true
	}
	return path.Join(path.Dir(p.path), file), anchor, true
}

// code returns the page's code spans, and its blocks of shell commands.
func (p *page) code() []string {
	code := slices.Clone(p.spans)
	for _, b := range p.blocks {
		if b.language == "sh" || b.language == "console" {
			code = append(code, b.text)
		}
	}
	return code
}

func plainText(node ast.Node, source []byte) string {
	var all strings.Builder
	walk(node, func(child ast.Node) {
		if piece, ok := child.(*ast.Text); ok {
			all.Write(piece.Segment.Value(source))
		}
	})
	return strings.ReplaceAll(all.String(), "\n", " ")
}

func walk(node ast.Node, visit func(ast.Node)) {
	visit(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
