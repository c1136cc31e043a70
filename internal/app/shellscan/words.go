package shellscan

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	shells       = "sh bash dash zsh ksh source ."
	interpreters = shells + " python python3 node ruby perl php"
	// wrappers run the command that follows their own flags.
	wrappers = "sudo env nohup exec"
)

// IsOneOf reports whether a word is in a list of words.
func IsOneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// Words returns the words of a simple command, and nil for any other statement.
func Words(stmt *syntax.Stmt) (words []string) {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			words = append(words, Literal(word))
		}
	}
	return words
}

// Literal returns a word without its quotes, and with a $ for each expansion.
func Literal(word *syntax.Word) string {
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

// Program returns what a simple command runs, past any wrapper or interpreter: a program or file, or else the script
// that a shell is given with -c.
func Program(words []string) (program, inline string) {
	for i, word := range words {
		name := path.Base(word)
		if IsOneOf(name, shells) && i+2 < len(words) && strings.HasPrefix(words[i+1], "-") &&
			strings.HasSuffix(words[i+1], "c") {
			return "", words[i+2]
		}
		if !IsOneOf(name, interpreters+" "+wrappers) && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word, ""
		}
	}
	return "", ""
}
