package taskfile

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	inArithmetic = "in arithmetic or an index, which a shell evaluates; use expr, or test with [ ]"
	asName       = "as the name of a variable or in a declaration with options; write name={}"
	asCode       = `, which runs it as code; pass it as an argument, as in: sh -c 'echo "$1"' sh {}`
)

// unsafePlace says where a placeholder stands and what to do, if a shell would interpret even a quoted value there.
// The nodes lead from the file down to the text that holds the mark.
func unsafePlace(nodes []syntax.Node, mark string) string {
	if nodes == nil {
		return "in a comment or an index; move it out"
	}
	for i, node := range nodes[:len(nodes)-1] {
		if why := unsafeChild(node, nodes[i+1], mark); why != "" {
			return why
		}
	}
	switch nodes[len(nodes)-2].(type) {
	case *syntax.Word, *syntax.DblQuoted:
		return ""
	}
	return "as a name or in an extended pattern; write v={} first, and use \"$v\""
}

func unsafeChild(node, child syntax.Node, mark string) string {
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		return inArithmetic
	case *syntax.Assign:
		if child == node.Index {
			return inArithmetic
		}
	case *syntax.ArrayElem:
		if child == node.Index {
			return inArithmetic
		}
	case *syntax.BinaryTest:
		if among(node.Op.String(), "-eq -ne -lt -le -gt -ge") {
			return inArithmetic
		}
	case *syntax.UnaryTest:
		if node.Op == syntax.TsVarSet || node.Op == syntax.TsRefVar {
			return asName
		}
	case *syntax.DeclClause:
		if slices.ContainsFunc(node.Args, func(a *syntax.Assign) bool {
			return a.Naked && a.Value != nil && strings.Trim(plainText(a.Value), "-xrg") != ""
		}) {
			return asName
		}
	case *syntax.ParamExp:
		return `inside ${…}; write v={} first, and use "$v" there`
	case *syntax.CmdSubst:
		if node.Backquotes {
			return "inside backquotes; use $(…)"
		}
	case *syntax.Redirect:
		if child == node.Word && among(node.Op.String(), "<< <<- >& <&") {
			return "after " + node.Op.String() + "; use a fixed word there, or > for a file"
		}
	case *syntax.Stmt:
		if r, ok := child.(*syntax.Redirect); ok && among(r.Op.String(), "<< <<- <<<") && runsInput(node) {
			return "in the input of a shell" + asCode
		}
	case *syntax.BinaryCmd:
		if (node.Op == syntax.Pipe || node.Op == syntax.PipeAll) && child == node.X && runsInput(node.Y) {
			return "in a pipe to a shell" + asCode
		}
	case *syntax.CallExpr:
		if word, ok := child.(*syntax.Word); ok {
			return unsafeArgument(node, slices.Index(node.Args, word), mark)
		}
	}
	return ""
}

func unsafeArgument(call *syntax.CallExpr, at int, mark string) string {
	words := plainWords(call)
	if at == 0 && strings.HasPrefix(words[0], mark) {
		return "as the name of a command; write ./{} or env {} to run a program, " +
			"or leave out --template to run each row"
	}
	// A shell or `source` runs what a process substitution prints as a script.
	_, isStream := call.Args[at].Parts[0].(*syntax.ProcSubst)
	for i, word := range words[:at] {
		if isShell(word) {
			if script, inline := shellScript(words, i); at <= script && (inline || isStream) {
				return "in the script of " + path.Base(word) + " -c" + asCode
			}
		}
	}
	start := commandStart(words)
	if start >= at {
		return ""
	}
	name, before := path.Base(words[start]), words[at-1]
	isOperand := func(word string) bool { return !strings.HasPrefix(word, "-") }
	switch {
	case among(name, "eval trap alias watch"), among(name, "source .") && isStream,
		among(name, "su runuser flock script") && among(before, "-c --command"),
		name == "ssh" && slices.ContainsFunc(words[start+1:at], isOperand):
		return "as an argument of " + name + asCode
	case name == "let":
		return inArithmetic
	case among(name, "read unset mapfile readarray declare typeset local"),
		among(name, "printf test [") && before == "-v":
		return asName
	}
	return ""
}

// commandStart returns the index of the word that names the command, past those that only wrap it.
func commandStart(words []string) int {
	const wrappers = "command builtin exec env sudo doas nohup nice time timeout setsid stdbuf busybox"
	for i, word := range words {
		isOption := i > 0 && (strings.IndexAny(word, "-0123456789") == 0 || strings.Contains(word, "="))
		if !isOption && !among(path.Base(word), wrappers) {
			return i
		}
	}
	return len(words)
}

// shellScript returns the index of the first operand of the shell that words[shell] names, and whether that operand
// is a script's text. The index is len(words) if the shell reads its script from stdin.
func shellScript(words []string, shell int) (at int, inline bool) {
	fromStdin := false
	for at = shell + 1; at < len(words) && strings.IndexAny(words[at], "-+") == 0; at++ {
		option := words[at]
		if !strings.HasPrefix(option, "--") {
			inline, fromStdin = inline || strings.Contains(option, "c"), fromStdin || strings.Contains(option, "s")
			at += strings.Count(strings.ToLower(option), "o")
		} else if among(option, "--rcfile --init-file") {
			at++
		}
	}
	if !inline && (fromStdin || at >= len(words) || words[at] == "/dev/stdin") {
		return len(words), false
	}
	return at, inline
}

// runsInput reports whether a statement has a shell that reads its script from stdin.
func runsInput(stmt *syntax.Stmt) (found bool) {
	syntax.Walk(stmt, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			words := plainWords(call)
			if start := commandStart(words); start < len(words) && isShell(words[start]) {
				script, _ := shellScript(words, start)
				found = found || script >= len(words)
			} else if start+1 < len(words) && among(words[start], "source .") {
				found = found || words[start+1] == "/dev/stdin"
			}
		}
		return !found
	})
	return found
}

func plainWords(call *syntax.CallExpr) []string {
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		words[i] = plainText(arg)
	}
	return words
}

// isShell also recognises $SHELL and $BASH, which plainText turns into their bare names.
func isShell(word string) bool {
	return among(path.Base(word), "sh bash dash ash ksh mksh zsh fish SHELL BASH")
}

func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }
