package risk

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// unknown stands for text that only running the script would give. It is itself an expansion, so it stays unknown
// when the word is parsed again for eval or sh -c.
const unknown = "${__}"

// word is an argument with its quoting removed.
type word struct {
	text       string
	shown      string // text, with expansions as they were written
	split      bool   // holds an unquoted expansion that may not be one word
	mayBeEmpty bool   // is one variable, which is either that text or not set
	glob       bool
	download   bool
}

func literal(text string) word { return word{text: text, shown: text} }

func (w word) known() bool { return !strings.Contains(w.text, unknown) }

func join(words []word) word {
	var out word
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
		out.download = out.download || w.download
	}
	out.text = strings.Join(texts, " ")
	return out
}

func (r *rater) words(nodes []*syntax.Word, sc scope) []word {
	out := make([]word, 0, len(nodes))
	for _, n := range nodes {
		w := r.word(n, sc)
		if !w.split || !w.known() || len(n.Parts) > 1 {
			out = append(out, w)
			continue
		}
		w.split = false
		for w.text = range strings.FieldsSeq(w.text) {
			out = append(out, w)
		}
	}
	return out
}

// word unquotes a word, and rates the commands inside it.
func (r *rater) word(n *syntax.Word, sc scope) word {
	w := r.parts(n.Parts, "", sc)
	if len(n.Parts) > 0 && r.env.Home != "" {
		if l, ok := n.Parts[0].(*syntax.Lit); ok && (l.Value == "~" || strings.HasPrefix(l.Value, "~/")) {
			w.text = r.env.Home + w.text[1:]
		}
	}
	return w
}

// parts joins a word's pieces. Inside quotes, escapes lists what a backslash escapes; outside, it is empty.
func (r *rater) parts(parts []syntax.WordPart, escapes string, sc scope) word {
	var w word
	var text, shown, unquoted strings.Builder
	before := r.downloads
	for _, part := range parts {
		var p word
		switch part := part.(type) {
		case *syntax.Lit:
			p = literal(unescape(part.Value, escapes))
			if escapes == "" {
				unquoted.WriteString(part.Value)
			}
		case *syntax.SglQuoted:
			p = literal(part.Value)
			if part.Dollar {
				p = literal(decode(part.Value))
			}
		case *syntax.DblQuoted:
			p = r.parts(part.Parts, "$`\\\"", sc)
		default:
			dirs := r.dirs
			inner := sc
			inner.flow = sc.flow.within(part)
			r.walk(part, inner)
			r.dirs = dirs
			p = r.expand(part, sc)
			p.shown = unknown
			if from, to := int(part.Pos().Offset()), int(part.End().Offset()); from < to && to <= len(sc.src) {
				p.shown = sc.src[from:to]
			}
			if among("$HOME ${HOME}", p.shown) && r.env.Home != "" {
				p.text = r.env.Home
			} else if escapes == "" {
				w.split = w.split || p.split
				unquoted.WriteString(strings.ReplaceAll(p.text, unknown, ""))
			}
		}
		w.mayBeEmpty = p.mayBeEmpty && len(parts) == 1
		if p.mayBeEmpty && len(parts) > 1 || text.Len() > maxSize {
			p.text = unknown
		}
		text.WriteString(p.text)
		shown.WriteString(p.shown)
	}
	w.text, w.shown, w.download = text.String(), shown.String(), r.downloads > before
	bare := unquoted.String()
	w.glob = strings.ContainsAny(bare, "*?") || strings.Contains(bare, "[") && strings.Contains(bare, "]") ||
		strings.Contains(bare, "{") && (strings.Contains(bare, ",") || strings.Contains(bare, ".."))
	return w
}

// decode resolves the escapes of $'…'.
func decode(text string) string {
	// A nil configuration would be shared between goroutines.
	out, _, err := expand.Format(&expand.Config{}, text, nil)
	if err != nil {
		return unknown
	}
	out, _, _ = strings.Cut(out, "\x00")
	return out
}

func unescape(text, escapes string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapes == "" || strings.IndexByte(escapes, text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// among reports whether a space-separated list holds an item.
func among(list, item string) bool {
	for s := range strings.FieldsSeq(list) {
		if s == item {
			return true
		}
	}
	return false
}
