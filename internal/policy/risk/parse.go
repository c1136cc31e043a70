package risk

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// Limits on a script. One that exceeds any is refused, since padding would otherwise hide what is forbidden.
const (
	// maxSize lets every row of a file of tasks be a command.
	maxSize    = 2 << 20
	maxNesting = 100
	maxChain   = 5000
	// maxParts bounds the commands, words and expansions, which cost far more time and memory than plain text does.
	maxParts = 100_000
	// maxComments bounds the stack of the parser, which goes a level deeper for each comment in a row.
	maxComments = 50_000
	// stride is how many bytes that may begin a part are parsed before the parts are counted again.
	stride = 64 << 10
	// maxWrappers counts commands that run one another, such as env, eval and bash -c.
	maxWrappers = 24
	// maxInner and maxInnerSize bound the texts that a script hands to shells, of which one may be read many times.
	maxInner     = 10_000
	maxInnerSize = 2 * maxSize
)

var (
	errSize  = fmt.Errorf("the command is over the limit of %d MiB; write large files in parts", maxSize>>20)
	errDepth = fmt.Errorf("the command is over the limit of %d levels of nesting or %d links in a chain; "+
		"split it into simpler lines", maxNesting, maxChain)
	errParts = errors.New("the command is over the limit of 100,000 commands, words and expansions; " +
		"put data in a quoted here-document, or split it")
	errComments = errors.New("the command is over the limit of 50,000 comments; " +
		"put data in a quoted here-document, or split it")
	errWrappers = fmt.Errorf("the command has over %d levels of eval, bash -c and other wrappers; run it directly",
		maxWrappers)
	errInner = fmt.Errorf("the command hands over 10,000 scripts or %d MiB to shells; split it", maxInnerSize>>20)
)

// parse returns the statements before any syntax error, which bash would run, and whether that is all of them.
// It takes their parts from what is left of maxParts.
func parse(script string, partsLeft *int) (stmts []*syntax.Stmt, whole bool, err error) {
	if len(script) > maxSize {
		return nil, false, errSize
	}
	if err := checkGrowth(script, *partsLeft); err != nil {
		return nil, false, err
	}
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		// The parser has a bound of its own, above ours, which keeps it from overflowing the stack.
		if bad, ok := errors.AsType[syntax.ParseError](err); ok && strings.HasPrefix(bad.Text, "nesting is deeper") {
			return nil, false, errDepth
		} else if err != nil {
			return stmts, false, nil
		} else if tooDeep(stmt) {
			return nil, false, errDepth
		}
		parts, _ := measure(stmt)
		*partsLeft -= parts
		if *partsLeft < 0 {
			return nil, false, errParts
		}
		stmts = append(stmts, stmt)
	}
	return stmts, true, nil
}

// checkGrowth fails if the beginning of a script already has too many parts or comments. The parser cannot be stopped
// within a statement, so this gives it ever more of the script, and has it close what is left open.
func checkGrowth(script string, limit int) error {
	for end := strideFrom(script, 0); end < len(script); end = strideFrom(script, end) {
		parts, comments := 0, 0
		parser := syntax.NewParser(syntax.RecoverErrors(4*maxNesting), syntax.KeepComments(true))
		// Comments are reported only with a statement.
		for stmt, err := range parser.StmtsSeq(strings.NewReader(script[:end] + "\n:")) {
			if err != nil {
				break
			}
			ownParts, ownComments := measure(stmt)
			parts, comments = parts+ownParts, comments+ownComments
			// The last statement may be the one that was added.
			if parts > limit+2 {
				return errParts
			} else if comments > maxComments {
				return errComments
			}
		}
	}
	return nil
}

// strideFrom returns where the stride that begins at start ends. Letters and digits only continue a part.
func strideFrom(script string, start int) (end int) {
	left := stride
	for end = start; end < len(script) && left > 0; end++ {
		if c := rune(script[end]); c < utf8.RuneSelf && !unicode.IsLetter(c) && !unicode.IsDigit(c) {
			left--
		}
	}
	return end
}

// measure counts a statement's parts, and its comments if the parser has kept them.
func measure(stmt *syntax.Stmt) (parts, comments int) {
	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.Stmt, syntax.WordPart:
			parts++
		case *syntax.Comment:
			comments++
		}
		return parts <= maxParts+2
	})
	return parts, comments
}

// tooDeep reports whether a statement exceeds maxNesting or maxChain. A chain such as a && b && c looks flat, but each
// link is a level of the syntax tree.
func tooDeep(stmt *syntax.Stmt) (over bool) {
	type depth struct {
		node          syntax.Node
		levels, links int
	}
	path := []depth{{}}
	syntax.Walk(stmt, func(node syntax.Node) bool {
		if node == nil {
			path = path[:len(path)-1]
			return true
		}
		at := path[len(path)-1]
		switch node.(type) {
		case *syntax.Stmt, *syntax.CallExpr, *syntax.DeclClause, *syntax.Assign, *syntax.Redirect, *syntax.CaseItem,
			*syntax.WordIter, *syntax.ArrayElem, *syntax.Word, *syntax.DblQuoted, *syntax.SglQuoted, *syntax.Lit:
		case *syntax.BinaryCmd, *syntax.BinaryArithm, *syntax.BinaryTest:
			at.links++
		default:
			// An elif or else is the only clause that is the direct child of another.
			if _, inIf := at.node.(*syntax.IfClause); inIf {
				at.links++
			} else {
				at.levels++
			}
		}
		at.node, over = node, over || at.levels > maxNesting || at.links > maxChain
		if !over {
			path = append(path, at)
		}
		return !over
	})
	return over
}
