package devcontainer

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/app/shellscan"
	"github.com/nestbox/nestbox/internal/base/textfile"
)

const (
	// rootPrograms do their work only as root.
	rootPrograms = "sudo apt apt-get apt-key add-apt-repository dpkg-reconfigure apk dnf microdnf yum zypper pacman " +
		"useradd usermod groupadd adduser chsh locale-gen ldconfig update-alternatives update-ca-certificates"
	// writingPrograms write the path that is their last argument.
	writingPrograms = "cp mv ln install mkdir touch tee chmod chown rm"
)

// findings are what a look at a command shows. They only choose its phases, each of which is a sandbox.
type findings struct {
	programs []string
	// needsRoot and inBackground also hold for the project's scripts that the command runs.
	needsRoot, inBackground bool
	// rootParts are the statements that need root, and asUser is the command without its own, or "" if that is all.
	rootParts []string
	asUser    string
	// asRoot is the command without what follows the last of those statements.
	asRoot string
}

func (r *reader) inspect(script string) findings {
	f := findings{asRoot: script}
	f.asUser = f.scan(script)
	// Whoever asks for trust reports a limit.
	scripts, _ := shellscan.Find(r.root, r.enclose("", script))
	for _, s := range scripts {
		if s.RunsInShell {
			f.scan(textfile.Plain(s.Text))
		}
	}
	if f.needsRoot {
		f.asRoot = throughRootParts(script, len(f.rootParts))
	}
	return f
}

// throughRootParts puts `true` in place of the statements that follow the last one that needs root. They may need
// what a set-up lacks, such as .git or a service. It leaves a script that does not itself hold all of those parts.
func throughRootParts(script string, parts int) string {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return script
	}
	var chain []*syntax.Stmt
	for _, stmt := range parsed.Stmts {
		chain = append(chain, andList(stmt)...)
	}
	for _, stmt := range chain {
		if parts == 0 {
			skip(stmt)
			continue
		}
		syntax.Walk(stmt, func(node syntax.Node) bool {
			inner, ok := node.(*syntax.Stmt)
			isPart := ok && needsRoot(inner)
			if isPart {
				parts--
			}
			return !isPart
		})
	}
	return printed(parsed)
}

// andList returns the statements that && joins.
func andList(stmt *syntax.Stmt) []*syntax.Stmt {
	if and, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && and.Op == syntax.AndStmt {
		return append(andList(and.X), and.Y)
	}
	return []*syntax.Stmt{stmt}
}

func skip(stmt *syntax.Stmt) {
	word := &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: "true"}}}
	*stmt = syntax.Stmt{Position: stmt.Position, Cmd: &syntax.CallExpr{Args: []*syntax.Word{word}}}
}

func printed(script *syntax.File) string {
	var out strings.Builder
	// It fails only if it cannot write.
	_ = syntax.NewPrinter().Print(&out, script)
	return strings.TrimSpace(out.String())
}

// scan adds what a script shows to f. It returns the script with `true` in place of each statement that needs root,
// or "" if it has no other.
func (f *findings) scan(script string) string {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		// The shell reports it.
		return script
	}
	for node := range syntax.Preorder(parsed) {
		if stmt, ok := node.(*syntax.Stmt); ok {
			f.note(stmt)
		}
	}
	hasOthers := false
	syntax.Walk(parsed, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if ok && needsRoot(stmt) {
			f.needsRoot = true
			f.rootParts = append(f.rootParts, script[stmt.Pos().Offset():stmt.End().Offset()])
			skip(stmt)
			return false
		}
		hasOthers = hasOthers || ok && shellscan.Words(stmt) != nil
		return true
	})
	if !hasOthers {
		return ""
	}
	return printed(parsed)
}

func (f *findings) note(stmt *syntax.Stmt) {
	f.inBackground = f.inBackground || stmt.Background
	program, inline := shellscan.Program(shellscan.Words(stmt))
	if inline != "" {
		f.scan(inline)
	}
	f.programs = append(f.programs, path.Base(program))
}

// needsRoot judges a simple command or a pipeline.
func needsRoot(stmt *syntax.Stmt) bool {
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
		return needsRoot(pipe.X) || needsRoot(pipe.Y)
	}
	for _, redirect := range stmt.Redirs {
		if strings.Contains(redirect.Op.String(), ">") && isSystemPath(shellscan.Literal(redirect.Word)) {
			return true
		}
	}
	words := shellscan.Words(stmt)
	for i := 1; i < len(words); i++ {
		if shellscan.IsOneOf(words[i-1], "-o -O -C -d -Lo --output --prefix") && isSystemPath(words[i]) &&
			words[0] != "test" && words[0] != "[" {
			return true
		}
	}
	return words != nil && (shellscan.IsOneOf(path.Base(words[0]), rootPrograms) ||
		shellscan.IsOneOf(words[0], writingPrograms) && isSystemPath(words[len(words)-1]) ||
		words[0] == "dpkg" && slices.Contains(words, "-i"))
}

func isSystemPath(name string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	return path.IsAbs(name) && shellscan.IsOneOf(top, "usr etc opt var srv bin sbin lib root") &&
		!strings.HasPrefix(name, "/var/tmp")
}
