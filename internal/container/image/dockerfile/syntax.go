package dockerfile

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// ownDir holds what nestbox adds to a context.
const ownDir = ".nestbox-build"

// Syntax returns the image that the Dockerfile names to interpret it, if any, and whether that is Docker's own, which
// an engine has built in as of its release.
func (b Build) Syntax() (image string, isDockers bool) {
	image = parse(b.Text).syntax
	name, _, _ := strings.Cut(strings.TrimPrefix(image, "docker.io/"), ":")
	return image, strings.HasPrefix(name+"@", "docker/dockerfile@")
}

// WithoutSyntax returns the build for the engine's built-in interpreter.
func (b Build) WithoutSyntax() Build {
	if f := parse(b.Text); f.syntax != "" {
		// Further directives must stay at the top, and instructions on their lines.
		rest := slices.Delete(f.lines, f.syntaxLine, f.syntaxLine+1)
		first := max(slices.IndexFunc(rest, func(line string) bool { return !isBlank(line) }), 0)
		b.Text = strings.Join(slices.Insert(rest, first, ""), "\n")
	}
	return b
}

// WithoutHeredocs returns the build for a BuildKit that is older than here-documents, and the files that take their
// place in the context. Each instruction stays on its line.
func (b Build) WithoutHeredocs() (Build, map[string]string, error) {
	f, files := parse(b.Text), map[string]string{}
	for _, in := range f.instructions {
		if len(in.heredocs) == 0 {
			continue
		}
		dir := fmt.Sprintf("%s/%d", ownDir, in.first+1)
		words := append([]string{in.keyword}, in.flags...)
		rest := in.rest
		if in.copies() {
			for _, doc := range in.heredocs {
				if !doc.quoted && strings.Contains(doc.body, "$") {
					return b, nil, fmt.Errorf("%s:%d: this engine cannot expand variables in a here-document; "+
						"write <<'%s', or use Docker 23 or later", b.Path, in.first+1, doc.name)
				}
				name := dir + "/" + path.Base(doc.name)
				files[name], rest = doc.body, strings.Replace(rest, doc.word, name, 1)
			}
		} else {
			script, run := in.script()
			files[dir+"/script"] = script
			rest = "--mount=type=bind,source=" + dir + ",target=/dev/heredoc " + run + "/dev/heredoc/script"
		}
		clear(f.lines[in.first:in.end])
		f.lines[in.first] = strings.Join(append(words, rest), " ")
	}
	b.Text = strings.Join(f.lines, "\n")
	return b, files, nil
}

// script returns what a RUN with here-documents runs, and what to put before its path to run it.
func (in instruction) script() (script, run string) {
	if doc := in.heredocs[0]; in.rest == doc.word && strings.HasPrefix(doc.body, "#!") {
		return doc.body, ""
	} else if in.rest == doc.word {
		return doc.body, ". "
	}
	script = in.rest + "\n"
	for _, doc := range in.heredocs {
		script += doc.body + doc.name + "\n"
	}
	return script, ". "
}
