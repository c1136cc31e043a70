// Package dockerfile prepares a project's Dockerfile for an engine: the images that it starts from, and a build
// context of only the files that it reads. It reads no more of the syntax than that takes, and leaves the verdict on
// the rest to the engine. Where it misreads, the build lacks a file and fails.
package dockerfile

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// file is a Dockerfile's instructions, in order.
type file struct {
	lines []string
	// syntax is the image of a "# syntax=" directive, on line syntaxLine.
	syntax       string
	syntaxLine   int
	instructions []instruction
}

type instruction struct {
	// keyword is in upper case. Quotes stay in flags and in rest.
	keyword  string
	flags    []string
	rest     string
	heredocs []heredoc
	// The instruction is lines[first:end].
	first, end int
}

type heredoc struct {
	// word is as it was written, such as <<-"EOF".
	word, name, body string
	quoted           bool
}

func parse(text string) file {
	f := file{lines: strings.Split(text, "\n")}
	escape := `\`
	for i, line := range f.lines {
		comment, isComment := strings.CutPrefix(strings.TrimSpace(line), "#")
		name, value, isDirective := strings.Cut(comment, "=")
		if !isComment || !isDirective {
			break
		}
		value = strings.TrimSpace(value)
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "syntax":
			f.syntax, f.syntaxLine = value, i
		case "escape":
			escape = cmp.Or(value, escape)
		}
	}
	for next := 0; next < len(f.lines); {
		if isBlank(f.lines[next]) {
			next++
			continue
		}
		in := f.instructionAt(next, escape)
		f.instructions, next = append(f.instructions, in), in.end
	}
	return f
}

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

func (f file) instructionAt(first int, escape string) instruction {
	in := instruction{first: first, end: first}
	var joined strings.Builder
	for more := true; more && in.end < len(f.lines); in.end++ {
		if line := f.lines[in.end]; !isBlank(line) {
			line, more = strings.CutSuffix(strings.TrimRight(line, " \t"), escape)
			joined.WriteString(line)
		}
	}
	in.keyword, in.rest = cutWord(joined.String())
	in.keyword = strings.ToUpper(in.keyword)
	for strings.HasPrefix(in.rest, "--") {
		var flag string
		flag, in.rest = cutWord(in.rest)
		in.flags = append(in.flags, flag)
	}
	if in.keyword != "RUN" && !in.copies() {
		return in
	}
	for word, rest := cutWord(in.rest); word != ""; word, rest = cutWord(rest) {
		name, opens := strings.CutPrefix(strings.TrimLeft(word, "0123456789"), "<<")
		name, dedents := strings.CutPrefix(name, "-")
		if opens && name == "" {
			name, rest = cutWord(rest)
		}
		if !opens || name == "" || strings.Contains(name, "<") {
			continue
		}
		doc := heredoc{word: word, name: unquote(name), quoted: unquote(name) != name}
		if body, end := f.bodyAt(in.end, doc.name, dedents); end > 0 {
			doc.body, in.end = body, end
			in.heredocs = append(in.heredocs, doc)
		}
	}
	return in
}

// bodyAt returns the body of a here-document, and the line after its delimiter, or 0 if there is none.
func (f file) bodyAt(first int, delimiter string, dedents bool) (string, int) {
	var body strings.Builder
	for i, line := range f.lines[first:] {
		if dedents {
			line = strings.TrimLeft(line, "\t")
		}
		if line == delimiter {
			return body.String(), first + i + 1
		}
		body.WriteString(line + "\n")
	}
	return "", 0
}

// cutWord returns the first word of text, in which quotes may hold spaces, and the text after it.
func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote == 0 && (c == ' ' || c == '\t'):
			return text[:i], strings.TrimSpace(text[i:])
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == quote:
			quote = 0
		}
	}
	return text, ""
}

func unquote(word string) string { return strings.NewReplacer(`"`, "", "'", "").Replace(word) }

func (in instruction) copies() bool { return in.keyword == "COPY" || in.keyword == "ADD" }

// arguments reads both the form of words and the form of a JSON array.
func (in instruction) arguments() (words []string) {
	if json.Unmarshal([]byte(in.rest), &words) == nil {
		return words
	}
	words = nil
	for word, rest := cutWord(in.rest); word != ""; word, rest = cutWord(rest) {
		words = append(words, unquote(word))
	}
	return words
}

// flag returns the values that a flag is given.
func (in instruction) flag(name string) (values []string) {
	for _, flag := range in.flags {
		if value, ok := strings.CutPrefix(flag, "--"+name+"="); ok {
			values = append(values, unquote(value))
		}
	}
	return values
}

// mounts returns the fields of each --mount.
func (in instruction) mounts() (all []map[string]string) {
	for _, mount := range in.flag("mount") {
		fields := map[string]string{}
		for field := range strings.SplitSeq(mount, ",") {
			name, value, _ := strings.Cut(field, "=")
			fields[strings.ToLower(name)] = value
		}
		all = append(all, fields)
	}
	return all
}

// sources returns the globs of the context that the instructions read.
func (f file) sources() (globs []string) {
	for _, in := range f.instructions {
		if words := in.arguments(); in.copies() && len(words) > 0 && in.flag("from") == nil {
			globs = append(globs, slices.DeleteFunc(words[:len(words)-1], func(source string) bool {
				return strings.HasPrefix(source, "<<") || strings.Contains(source, "://") ||
					strings.HasPrefix(source, "git@")
			})...)
		}
		for _, mount := range in.mounts() {
			if cmp.Or(mount["type"], "bind") == "bind" && mount["from"] == "" {
				globs = append(globs, cmp.Or(mount["source"], mount["src"], "."))
			}
		}
	}
	return globs
}
