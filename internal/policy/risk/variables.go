package risk

import (
	"math"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxValue is the length up to which a value is followed, since each assignment can double it.
	maxValue = 4096
	// fromMktemp stands for whatever mktemp prints. That is new, so it holds nothing that was there before the script.
	fromMktemp = "/tmp/tmp.XXXXXXXXXX"
)

// variable is what the rater knows of one. The zero value is not set.
type variable struct {
	set bool
	// text is the value, and may hold unknown.
	text string
	// script identifies the script that assigned it, and is 0 for the environment. If until is not 0, the assignment
	// was conditional, and past that offset the variable may still be unset.
	script int
	until  uint
	// ahead counts the assignments that the rater has yet to reach.
	ahead int
	// volatile ones can change where the script shows no assignment, as in a call of a function or of read.
	volatile bool
	// unsplit ones are taken to be one word even where their text is unknown.
	unsplit bool
}

// flow is a command's place in the flow of control.
type flow struct {
	script int
	// until, if not 0, is where the conditional code around the command ends. chainEnd is where its && or || list does.
	until, chainEnd uint
	// repeats is set where a command may run after those that follow it, as in a loop. postponed is set where it runs
	// only then, as in a function or a trap.
	repeats, postponed bool
	// child is set in another shell, which gets only the variables that are exported.
	child bool
}

func variablesOf(env []string) map[string]*variable {
	vars := map[string]*variable{}
	for _, entry := range env {
		name, text, set := strings.Cut(entry, "=")
		vars[name] = &variable{set: set, text: text}
	}
	return vars
}

func (r *rater) variable(name string) *variable {
	if r.vars[name] == nil {
		r.vars[name] = &variable{}
	}
	return r.vars[name]
}

// forget gives up on following a variable.
func (r *rater) forget(name string) *variable {
	v := r.variable(name)
	*v = variable{set: true, text: unknown, volatile: true}
	return v
}

// survey notes, before a script is rated, all the places at which it changes a variable.
func (r *rater) survey(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Assign:
		if n.Name != nil && !n.Naked {
			r.variable(n.Name.Value).ahead++
		}
	case *syntax.WordIter:
		r.forget(n.Name.Value).unsplit = true
	case *syntax.ParamExp:
		if n.Param != nil && n.Exp != nil && among("= :=", n.Exp.Op.String()) {
			r.forget(n.Param.Value)
		}
	case *syntax.CallExpr:
		if len(n.Args) > 1 && (among("read readarray mapfile getopts unset", n.Args[0].Lit()) ||
			n.Args[0].Lit() == "printf" && n.Args[1].Lit() == "-v") {
			for _, arg := range n.Args[1:] {
				r.forget(arg.Lit())
			}
		}
	}
	return true
}

// store follows an assignment of that value.
func (r *rater) store(n *syntax.Assign, value word, at flow) {
	v := r.variable(n.Name.Value)
	v.ahead--
	// After a condition, only one of two different values could be followed.
	ambiguous := at.until != 0 && v.set && v.text != value.text
	if v.volatile || ambiguous || n.Append || n.Index != nil || n.Array != nil ||
		value.mayBeEmpty || len(value.text) > maxValue {
		value.text = unknown
	}
	v.set, v.text, v.script, v.until, v.unsplit = true, value.text, at.script, at.until, false
	v.volatile = v.volatile || at.postponed
}

// expand returns the text of an expansion as far as that is known. If it could be several words, split is set.
func (r *rater) expand(part syntax.WordPart, sc scope) word {
	w := word{text: unknown, split: true}
	if r.env.Sandbox == nil {
		return w
	}
	switch part := part.(type) {
	case *syntax.CmdSubst:
		w.text = r.printed(part)
	case *syntax.ParamExp:
		w = r.parameter(part, sc)
	}
	if w.known() {
		w.split = w.text == "" || strings.ContainsAny(w.text, " \t\n")
	}
	return w
}

func (r *rater) parameter(p *syntax.ParamExp, sc scope) word {
	other := word{text: unknown, split: true}
	if p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil {
		return other
	}
	name := p.Param.Value
	v := r.variable(name)
	w := word{text: v.text, split: !v.unsplit, mayBeEmpty: v.until != 0 && p.Pos().Offset() > v.until}
	if v.script != 0 && v.script != sc.flow.script {
		w.mayBeEmpty = v.until != 0 || sc.flow.child
	}
	switch {
	case among("$ RANDOM BASHPID", name):
		return literal("0")
	case name == "PWD":
		return word{text: r.workingDir(), split: true}
	case v.ahead > 0 && (sc.flow.repeats || sc.flow.postponed), !syntax.ValidName(name):
		return other
	case p.Exp == nil && v.set:
		return w
	case p.Exp == nil:
	case among("? :?", p.Exp.Op.String()) && v.text != "":
		w.mayBeEmpty = false
		return w
	case !among("- :-", p.Exp.Op.String()) || w.mayBeEmpty:
	case v.text != "":
		return w
	case !v.set && p.Exp.Word != nil && p.Exp.Word.Lit() != "":
		return literal(p.Exp.Word.Lit())
	}
	return other
}

// printed returns what a command substitution prints, for the few commands that tell.
func (r *rater) printed(s *syntax.CmdSubst) string {
	if len(s.Stmts) != 1 {
		return unknown
	}
	c, ok := s.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(c.Args) == 0 {
		return unknown
	}
	var args []string
	for _, arg := range c.Args {
		args = append(args, arg.Lit())
	}
	last := args[len(args)-1]
	switch {
	case path.Base(args[0]) == "mktemp":
		return fromMktemp
	case args[0] == "pwd":
		return r.workingDir()
	case last != "" && (slices.Equal(args, []string{"which", last}) ||
		slices.Equal(args, []string{"command", "-v", last})):
		return "/usr/bin/" + last
	}
	return unknown
}

func (r *rater) workingDir() string {
	if len(r.dirs) != 1 || r.dirs[0] == "" {
		return unknown
	}
	return r.dirs[0]
}

// within returns the flow inside a construct that may not run, or whose assignments do not outlast it.
func (f flow) within(node syntax.Node) flow {
	f.until, f.chainEnd = max(node.End().Offset(), f.chainEnd), 0
	switch node.(type) {
	case *syntax.ForClause, *syntax.WhileClause:
		f.repeats = true
	case *syntax.FuncDecl:
		f.postponed = true
	}
	return f
}

// handedTo returns the flow of a script that is given to a program, such as eval, trap or sh.
func (f flow) handedTo(program string) flow {
	f.until, f.chainEnd = math.MaxUint, 0
	f.postponed = f.postponed || among("trap alias", program)
	f.child = f.child || !among("eval trap alias", program)
	return f
}
