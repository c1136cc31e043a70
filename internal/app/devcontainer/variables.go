package devcontainer

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

// form says how the pieces of a text are written once its variables are replaced.
type form struct {
	// written is for the text between variables, and value for what a variable stands for.
	written, value func(text string) string
	// inContainer is for a variable that only the container knows.
	inContainer func(name, fallback string) string
}

func asIs(text string) string { return text }

func quote(text string) string {
	if isPlain(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func isPlain(text string) bool { return consistsOf(text, "_-./:@%+,") }

func isName(text string) bool { return consistsOf(text, "_") && text[0] > '9' }

func consistsOf(text, signs string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(signs, r)
	})
}

// asText is for a value that no shell reads.
func asText() form {
	return form{written: asIs, value: asIs, inContainer: func(_, fallback string) string { return fallback }}
}

// asWord makes a text one word of a shell.
func asWord() form {
	return form{written: quote, value: quote, inContainer: func(name, fallback string) string {
		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`", "}", `\}`).Replace(fallback)
		return `"${` + name + "-" + escaped + `}"`
	}}
}

// substitute replaces the specification's variables. A variable of the host has its default, as if it were not set.
// Any other ${…} stays, for a shell.
func (r *reader) substitute(text string, as func() form) string {
	f := as()
	var out, written strings.Builder
	put := func(piece string) {
		if written.Len() > 0 {
			out.WriteString(f.written(written.String()))
		}
		written.Reset()
		out.WriteString(piece)
	}
	for {
		before, rest, opens := strings.Cut(text, "${")
		inner, after, closes := strings.Cut(rest, "}")
		if !opens || !closes {
			break
		}
		written.WriteString(before)
		kind, argument, _ := strings.Cut(inner, ":")
		name, fallback, _ := strings.Cut(argument, ":")
		switch value := r.variable(inner); {
		case value != "":
			put(f.value(value))
		case (kind == "localEnv" || kind == "env") && name != "":
			r.unread = append(r.unread, "${"+kind+":"+name+"}")
			written.WriteString(fallback)
		case kind == "containerEnv" && isName(name):
			put(f.inContainer(name, fallback))
		default:
			written.WriteString("${")
			after = rest
		}
		text = after
	}
	written.WriteString(text)
	put("")
	if out.Len() == 0 {
		return f.written("")
	}
	return out.String()
}

// variable returns "" for a name that is none. The workspace has the same path in a container as on the host.
func (r *reader) variable(name string) string {
	switch name {
	case "localWorkspaceFolder":
		return r.root
	case "localWorkspaceFolderBasename":
		return filepath.Base(r.root)
	case "containerWorkspaceFolder":
		return r.dir
	case "containerWorkspaceFolderBasename":
		return filepath.Base(r.dir)
	case "devcontainerId":
		return fmt.Sprintf("%.16x", sha256.Sum256([]byte(filepath.Join(r.root, r.name))))
	}
	return ""
}

// script replaces the variables in a shell's script. A path that the shell would read as more than text goes through
// a variable of the shell's own.
func (r *reader) script(text string) string {
	var assignments []string
	text = r.substitute(text, func() form {
		return form{
			written: asIs,
			value: func(value string) string {
				if isPlain(value) {
					return value
				}
				name := fmt.Sprintf("folder%d", len(assignments))
				assignments = append(assignments, name+"="+quote(value)+"; ")
				return "${" + name + "}"
			},
			inContainer: func(name, fallback string) string { return "${" + name + "-" + fallback + "}" },
		}
	})
	return strings.Join(assignments, "") + text
}
