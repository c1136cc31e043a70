package dockerfile

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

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
// place. It reads those from the image named holder, since a `COPY .` would take them from the context. Each
// instruction stays on its line.
func (b Build) WithoutHeredocs() (_ Build, holder string, files map[string]string, err error) {
	f, files := parse(b.Text), map[string]string{}
	holder = imageName("here-documents " + b.Text)
	for _, in := range f.instructions {
		if len(in.heredocs) == 0 {
			continue
		}
		dir := fmt.Sprintf("heredocs/%d", in.first+1)
		words := append([]string{in.keyword}, in.flags...)
		rest := in.rest
		if in.copies() {
			if err := in.checkCopy(); err != nil {
				return b, "", nil, fmt.Errorf("%s:%d: %w, or use Docker 23 or later", b.Path, in.first+1, err)
			}
			for _, doc := range in.heredocs {
				name := dir + "/" + path.Base(doc.name)
				files[name], rest = doc.body, strings.Replace(rest, doc.word, name, 1)
			}
			words[0], rest = "COPY", "--from="+holder+" "+rest
		} else {
			script, run := in.script()
			files[dir+"/script"] = script
			rest = fmt.Sprintf("--mount=from=%s,source=%s,target=/dev/heredoc %s/dev/heredoc/script", holder, dir, run)
		}
		clear(f.lines[in.first:in.end])
		f.lines[in.first] = strings.Join(append(words, rest), " ")
	}
	b.Text = strings.Join(f.lines, "\n")
	return b, holder, files, nil
}

// Holder returns the job that builds an image of the files from WithoutHeredocs.
func (j Job) Holder() Job {
	b := Build{Path: j.Context + "/Dockerfile", Context: j.Context, Text: "FROM scratch\nCOPY heredocs /heredocs"}
	return Job{Build: b, Files: &Context{dir: j.Context}, Progress: io.Discard}
}

// checkCopy refuses a COPY for whose here-documents files cannot stand in.
func (in instruction) checkCopy() error {
	for _, doc := range in.heredocs {
		if !doc.quoted && strings.Contains(doc.body, "$") {
			return fmt.Errorf("this engine cannot expand variables in a here-document; write <<'%s'", doc.name)
		}
	}
	if len(in.arguments()) > len(in.heredocs)+1 {
		return errors.New("this engine cannot copy files together with a here-document; write a COPY for each")
	}
	return nil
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
