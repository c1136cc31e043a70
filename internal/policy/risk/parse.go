package risk

import (
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Limits on a script. One that exceeds any is refused, since padding would otherwise hide what is forbidden.
const (
	// maxSize lets every row of a file of tasks be a command.
	maxSize    = 2 << 20
	maxNesting = 100
	maxChain   = 5000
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
	errWrappers = fmt.Errorf("the command has over %d levels of eval, bash -c and other wrappers; run it directly",
		maxWrappers)
	errInner = fmt.Errorf("the command hands over 10,000 scripts or %d MiB to shells; split it", maxInnerSize>>20)
)

// parse returns the statements before any syntax error, which bash would run, and whether that is all of them.
func parse(script string) (stmts []*syntax.Stmt, whole bool, err error) {
	if len(script) > maxSize {
		return nil, false, errSize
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
		stmts = append(stmts, stmt)
	}
	return stmts, true, nil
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
