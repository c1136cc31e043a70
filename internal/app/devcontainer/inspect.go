package devcontainer

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// rootPrograms do their work only as root.
	rootPrograms = "sudo apt apt-get apt-key add-apt-repository dpkg-reconfigure apk dnf microdnf yum zypper pacman " +
		"useradd usermod groupadd adduser chsh locale-gen ldconfig update-alternatives update-ca-certificates"
	// writingPrograms write the path that is their last argument.
	writingPrograms = "cp mv ln install mkdir touch tee chmod chown rm"
	// maxScripts bounds the project's scripts that are read for one command.
	maxScripts = 16
)

// findings are what a look at a command shows. They only choose its phases, each of which is a sandbox.
type findings struct {
	programs []string
	// needsRoot and inBackground also hold for the project's scripts that the command runs.
	needsRoot, inBackground bool
	// rootParts are the statements that need root, and asUser is the command without its own, or "" if that is all.
	rootParts []string
	asUser    string
}

func (r *reader) inspect(script string) findings {
	var f findings
	var scripts []string
	f.asUser = f.scan(script, &scripts)
	for i := 0; i < min(len(scripts), maxScripts); i++ {
		name := strings.TrimPrefix(scripts[i], r.folder+"/")
		if !filepath.IsAbs(name) {
			name = filepath.Join(r.dir, name)
		}
		if text, err := readText(r.root, strings.TrimPrefix(name, r.root+"/")); err == nil {
			f.scan(text, &scripts)
		}
	}
	return f
}

// scan adds what a script shows to f, and the files that it runs to scripts. It returns the script with `true` in
// place of each statement that needs root, or "" if it has no other.
func (f *findings) scan(script string, scripts *[]string) string {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		// The shell reports it.
		return script
	}
	for node := range syntax.Preorder(parsed) {
		if stmt, ok := node.(*syntax.Stmt); ok {
			f.note(stmt, scripts)
		}
	}
	hasOthers := false
	syntax.Walk(parsed, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if ok && needsRoot(stmt) {
			f.needsRoot = true
			f.rootParts = append(f.rootParts, script[stmt.Pos().Offset():stmt.End().Offset()])
			word := &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: "true"}}}
			*stmt = syntax.Stmt{Position: stmt.Position, Cmd: &syntax.CallExpr{Args: []*syntax.Word{word}}}
			return false
		}
		hasOthers = hasOthers || ok && wordsOf(stmt) != nil
		return true
	})
	var out strings.Builder
	if !hasOthers || syntax.NewPrinter().Print(&out, parsed) != nil {
		return ""
	}
	return strings.TrimSpace(out.String())
}

func (f *findings) note(stmt *syntax.Stmt, scripts *[]string) {
	f.inBackground = f.inBackground || stmt.Background
	words := wordsOf(stmt)
	for i, word := range words {
		f.programs = append(f.programs, path.Base(word))
		if isOneOf(path.Base(word), "sh bash zsh") && i+2 < len(words) && strings.HasSuffix(words[i+1], "c") &&
			strings.HasPrefix(words[i+1], "-") {
			f.scan(words[i+2], scripts)
			return
		}
		if !isOneOf(path.Base(word), "sh bash zsh source . sudo env nohup exec python python3") &&
			!strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			if (strings.Contains(word, "/") || strings.HasSuffix(word, ".sh")) && !slices.Contains(*scripts, word) {
				*scripts = append(*scripts, word)
			}
			return
		}
	}
}

// needsRoot judges a simple command or a pipeline.
func needsRoot(stmt *syntax.Stmt) bool {
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
		return needsRoot(pipe.X) || needsRoot(pipe.Y)
	}
	for _, redirect := range stmt.Redirs {
		if strings.Contains(redirect.Op.String(), ">") && isSystemPath(literal(redirect.Word)) {
			return true
		}
	}
	words := wordsOf(stmt)
	for i := 1; i < len(words); i++ {
		if isOneOf(words[i-1], "-o -O -C -d -Lo --output --prefix") && isSystemPath(words[i]) && words[0] != "test" &&
			words[0] != "[" {
			return true
		}
	}
	return words != nil && (isOneOf(path.Base(words[0]), rootPrograms) ||
		isOneOf(words[0], writingPrograms) && isSystemPath(words[len(words)-1]) ||
		words[0] == "dpkg" && slices.Contains(words, "-i"))
}

func isSystemPath(name string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	return path.IsAbs(name) && isOneOf(top, "usr etc opt var srv bin sbin lib root") &&
		!strings.HasPrefix(name, "/var/tmp")
}

func isOneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

func wordsOf(stmt *syntax.Stmt) (words []string) {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			words = append(words, literal(word))
		}
	}
	return words
}

// literal returns a word without its quotes, and with a $ for each expansion.
func literal(word *syntax.Word) string {
	var text strings.Builder
	syntax.Walk(word, func(node syntax.Node) bool {
		switch part := node.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.ParamExp, *syntax.CmdSubst:
			text.WriteString("$")
			return false
		}
		return true
	})
	return text.String()
}
