package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A reader takes the header of an if or switch for its condition, and overlooks a statement there that the condition
// does not test. No linter has this rule.
func TestNoStatementHidesInAHeader(t *testing.T) {
	t.Parallel()
	positions := token.NewFileSet()
	check(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != ".." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return filepath.SkipDir
		case entry.IsDir() || filepath.Ext(path) != ".go":
			return nil
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, statement := range hiddenStatements(file) {
			t.Errorf("%s: move this statement to a line of its own", positions.Position(statement.Pos()))
		}
		return nil
	}))
	if positions.Base() == token.NewFileSet().Base() {
		t.Error("no Go file was found")
	}
}

func TestHiddenStatements(t *testing.T) {
	for header, hidden := range map[string]bool{
		"if ok {":                        false,
		"if err := f(); err != nil {":    false,
		"if err = f(); err != nil {":     false,
		"if v, ok := m[k]; ok {":         false,
		"switch v := f(); v {":           false,
		"switch v := f(); { case v > 0:": false,

		"if x.rest(); !keep {":                 true,
		"if n++; n > most {":                   true,
		"if n += f(); n > most {":              true,
		"if a = b; a {":                        true,
		"if v := f(); other {":                 true,
		"if v := f(); other.v {":               true,
		"if ok {} else if f(); other {":        true,
		"switch v := f(); other {":             true,
		"switch v := f(); { case other: g(v)":  true,
		"switch at = f(); v := e.(type) {":     true,
		"switch e := f(); v := other.(type) {": true,
	} {
		source := "package p; func _() { " + header + " } }"
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
		check(t, err)
		if got := len(hiddenStatements(file)) > 0; got != hidden {
			t.Errorf("%s: got %v, want %v", header, got, hidden)
		}
	}
}

func hiddenStatements(file *ast.File) []ast.Stmt {
	var hidden []ast.Stmt
	for node := range ast.Preorder(file) {
		if statement, tested := headerOf(node); statement != nil && !feeds(statement, tested) {
			hidden = append(hidden, statement)
		}
	}
	return hidden
}

// headerOf returns the statement before the semicolon of an if or switch, and the expressions that it goes on to test.
func headerOf(node ast.Node) (statement ast.Stmt, tested []ast.Node) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init, []ast.Node{node.Cond}
	case *ast.TypeSwitchStmt:
		return node.Init, []ast.Node{node.Assign}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			return node.Init, []ast.Node{node.Tag}
		}
		for _, clause := range node.Body.List {
			for _, condition := range clause.(*ast.CaseClause).List {
				tested = append(tested, condition)
			}
		}
		return node.Init, tested
	}
	return nil, nil
}

// feeds reports whether a statement declares a variable that is tested, or assigns a call's result to one.
func feeds(statement ast.Stmt, tested []ast.Node) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	_, isCall := assignment.Rhs[0].(*ast.CallExpr)
	if assignment.Tok != token.DEFINE && (assignment.Tok != token.ASSIGN || !isCall) {
		return false
	}
	return slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		variable, ok := target.(*ast.Ident)
		return ok && slices.ContainsFunc(tested, func(node ast.Node) bool { return uses(node, variable.Name) })
	})
}

func uses(node ast.Node, variable string) (found bool) {
	ast.Inspect(node, func(child ast.Node) bool {
		switch child := child.(type) {
		case *ast.SelectorExpr:
			// The name after the dot is a field, and no variable.
			found = found || uses(child.X, variable)
			return false
		case *ast.Ident:
			found = found || child.Name == variable
		}
		return true
	})
	return found
}
