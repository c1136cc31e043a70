package render

import (
	"fmt"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	extast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
)

const (
	// maxMarkdown is the size in bytes above which a text is shown as it was written.
	maxMarkdown = 256 << 10
	// minWidth is the least that lists and quotes leave to their content. Deeper ones are not indented further.
	minWidth = 12
)

// Markdown lays a text out for a window of that width. Line breaks stay where they were written, and HTML is shown as
// text. Without colour, the marks of headings, code and emphasis stay too.
func (t Theme) Markdown(text string, width int) []string {
	if len(text) > maxMarkdown {
		return t.Lines(Normal, text)
	}
	d := document{t, []byte(strings.ReplaceAll(text, "\r\n", "\n"))}
	extensions := parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser())
	return d.blocks(parser.New(extensions).Parse(d.source), max(width, minWidth), true)
}

type document struct {
	Theme
	source []byte
}

func (d document) blocks(parent ast.Node, width int, spaced bool) []string {
	var lines []string
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if spaced && len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, d.block(n, width)...)
	}
	return lines
}

func (d document) block(node ast.Node, width int) []string {
	switch n := node.(type) {
	case *ast.Paragraph:
		return wrapLines(d.inlines(n, Normal), width)
	case *ast.Heading:
		return wrapLines(d.mark(strings.Repeat("#", n.Level)+" ")+d.inlines(n, Bold.With(Underline)), width)
	case *ast.CodeBlock:
		return d.code(n)
	case *ast.HTMLBlock:
		return d.Lines(Normal, n.Value.Str(d.source))
	case *ast.LinkReferenceDefinition:
		return d.Lines(Dim, "["+n.Label.Str(d.source)+"]: "+n.Destination.Str(d.source))
	case *ast.ThematicBreak:
		return d.Lines(Dim, strings.Repeat("─", min(width, 40)))
	case *ast.Blockquote:
		bar := d.Paint(Dim, "│") + " "
		return d.nested(n, width, true, bar, bar)
	case *ast.List:
		return d.list(n, width)
	case *extast.Table:
		return d.table(n, width)
	}
	return d.blocks(node, width, true)
}

// code is neither wrapped nor, where colour sets it off, indented, so that it can be copied.
func (d document) code(n *ast.CodeBlock) []string {
	text := n.Value.Str(d.source)
	if !d.Colour {
		return Indent(d.Lines(Normal, text), "    ", "    ")
	}
	if language, _ := n.Language(d.source); language == "diff" || language == "patch" {
		return d.Diff(text)
	}
	return d.Lines(Cyan, text)
}

func (d document) list(list *ast.List, width int) []string {
	var lines []string
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := "• "
		if list.Marker == '.' || list.Marker == ')' {
			marker = fmt.Sprintf("%d%c ", number, list.Marker)
			number++
		}
		if !list.IsTight && len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, d.nested(item, width, !list.IsTight, marker, strings.Repeat(" ", Width(marker)))...)
	}
	return lines
}

func (d document) nested(n ast.Node, width int, spaced bool, first, rest string) []string {
	if width-Width(first) < minWidth {
		return d.blocks(n, width, spaced)
	}
	lines := d.blocks(n, width-Width(first), spaced)
	if len(lines) == 0 {
		return []string{first}
	}
	return Indent(lines, first, rest)
}

func (d document) inlines(parent ast.Node, style Style) string {
	var out strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		out.WriteString(d.inline(n, style))
	}
	return out.String()
}

func (d document) inline(node ast.Node, style Style) string {
	switch n := node.(type) {
	case *ast.Text:
		text := d.Paint(style, n.Value.Value(d.source))
		if n.SoftLineBreak() || n.HardLineBreak() {
			text += "\n"
		}
		return text
	case *ast.CodeSpan:
		return d.mark("`") + d.Paint(style.With(Cyan), n.Value.Value(d.source)) + d.mark("`")
	case *ast.Emphasis:
		return d.emphasis(n, style, Italic, "*")
	case *ast.Strong:
		return d.emphasis(n, style, Bold, "**")
	case *extast.Strikethrough:
		return d.emphasis(n, style, Struck, "~~")
	case *ast.Link:
		return d.link(n, n.Destination.Value(d.source), style)
	case *ast.Image:
		return d.link(n, n.Destination.Value(d.source), style)
	case *ast.AutoLink:
		return d.Paint(style.With(Underline), n.Label.Value(d.source))
	case *ast.RawHTML:
		return d.Paint(style, n.Value.Str(d.source))
	}
	return d.inlines(node, style)
}

func (d document) emphasis(n ast.Node, outer, style Style, mark string) string {
	// In talk about code, __init__.py is a name, and ~a~ or 2*3*4 a formula.
	if at := n.Pos(); at >= 0 && at < len(d.source) {
		written := d.source[at]
		inWord := at > 0 && d.source[at-1] >= '0' && d.source[at-1] <= '9'
		single := written == '~' && !strings.HasPrefix(string(d.source[at:min(at+2, len(d.source))]), "~~")
		if single {
			mark = "~"
		}
		if inWord || single || written == '_' && style == Bold {
			mark = d.Paint(outer, strings.Repeat(string(written), len(mark)))
			return mark + d.inlines(n, outer) + mark
		}
	}
	if !strings.Contains(";"+string(outer)+";", ";"+string(style)+";") {
		outer = outer.With(style)
	}
	return d.mark(mark) + d.inlines(n, outer) + d.mark(mark)
}

// link always shows where it leads.
func (d document) link(n ast.Node, destination string, style Style) string {
	label, target := d.inlines(n, style), d.Paint(style.With(Underline), destination)
	if label == "" || label == d.Paint(style, destination) {
		return target
	}
	return label + " (" + target + ")"
}

// mark returns what stands in for a style where there is no colour.
func (d document) mark(text string) string {
	if d.Colour {
		return ""
	}
	return text
}

func wrapLines(text string, width int) []string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, Wrap(ExpandTabs(line), width)...)
	}
	return lines
}
