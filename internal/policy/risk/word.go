package risk

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// unknown stands for text that only running the script would give. It is itself an expansion, so it stays unknown
// when the word is parsed again for eval or sh -c.
const unknown = "${__}"

// word is an argument with its quoting removed.
type word struct {
	text     string
	shown    string // text, with expansions as they were written
	split    bool   // holds an unquoted expansion
	glob     bool
	download bool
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
		out = append(out, r.word(n, sc))
	}
	return out
}

// word unquotes a word, and rates the commands inside it.
func (r *rater) word(n *syntax.Word, sc scope) word {
	w := r.parts(n.Parts, "", sc)
	if len(n.Parts) > 0 && r.at.Home != "" {
		if l, ok := n.Parts[0].(*syntax.Lit); ok && (l.Value == "~" || strings.HasPrefix(l.Value, "~/")) {
			w.text = r.at.Home + w.text[1:]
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
			r.walk(part, sc)
			r.dirs = dirs
			p = word{text: unknown, shown: unknown}
			if from, to := int(part.Pos().Offset()), int(part.End().Offset()); from < to && to <= len(sc.src) {
				p.shown = sc.src[from:to]
			}
			if among("$HOME ${HOME}", p.shown) && r.at.Home != "" {
				p.text = r.at.Home
			} else if escapes == "" {
				w.split = true
			}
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

// isFlag reports whether an argument spells one of the listed flags: -r in a cluster, --long abbreviated or with
// =value, and anything else exactly.
func isFlag(arg, flags string) bool {
	name, _, _ := strings.Cut(arg, "=")
	for f := range strings.FieldsSeq(flags) {
		switch {
		case strings.HasPrefix(name, "--"):
			if len(name) > 2 && strings.HasPrefix(f, name) {
				return true
			}
		case len(f) == 2 && f[0] == '-':
			if strings.HasPrefix(name, "-") && strings.Contains(name[1:], f[1:]) {
				return true
			}
		case f == name:
			return true
		}
	}
	return false
}

// option is a flag with its value, if it takes one.
type option struct {
	name  string
	value word
}

// options reads the flags before the first operand. Those listed in valued take a value.
func options(args []word, valued string) (opts []option, rest []word) {
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") && args[0].text != "-" {
		arg := args[0]
		args = args[1:]
		take := func(name, attached string) {
			value := arg
			value.text = attached
			if attached == "" && len(args) > 0 {
				value, args = args[0], args[1:]
			}
			opts = append(opts, option{name, value})
		}
		if arg.text == "--" {
			break
		}
		if strings.HasPrefix(arg.text, "--") {
			if name, value, _ := strings.Cut(arg.text, "="); isFlag(name, valued) {
				take(name, value)
			} else {
				opts = append(opts, option{name: name})
			}
			continue
		}
		for i := 1; i < len(arg.text); i++ {
			name := "-" + arg.text[i:i+1]
			if among(valued, name) {
				take(name, arg.text[i+1:])
				break
			}
			opts = append(opts, option{name: name})
		}
	}
	return opts, args
}

// permuted is options for programs that accept flags after operands.
func permuted(args []word, valued string) (opts []option, operands []word) {
	var tail []word
	if i := slices.IndexFunc(args, func(w word) bool { return w.text == "--" }); i >= 0 {
		args, tail = args[:i], args[i+1:]
	}
	for len(args) > 0 {
		more, rest := options(args, valued)
		opts = append(opts, more...)
		if len(rest) == 0 {
			break
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	return opts, append(operands, tail...)
}

func values(opts []option, flags string) (out []word) {
	for _, o := range opts {
		if isFlag(o.name, flags) {
			out = append(out, o.value)
		}
	}
	return out
}

func given(opts []option, flags string) bool { return len(values(opts, flags)) > 0 }
