package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

const maxReasons = 5

// Rate rates a bash script without running any of it. The reasons are those of the highest tier found.
func (r Rules) Rate(script string, env Environment) Rating {
	w := rater{rules: r, env: env, dirs: []string{env.Dir}, fetched: map[string]bool{}, partsLeft: maxParts}
	w.vars = variablesOf(cmp.Or(env.Sandbox, &Sandbox{}).Env)
	w.script(script, scope{})
	if w.limitErr != nil {
		return Rating{Tier: Forbidden, Reasons: []string{w.limitErr.Error()}, Unrated: true}
	}
	if w.rating.Tier <= Low {
		return Rating{Tier: Low, Reasons: []string{"only reads"}}
	}
	return w.rating
}

// rater holds what is known so far about one script.
type rater struct {
	rules     Rules
	env       Environment
	rating    Rating
	dirs      []string        // every directory the script may be in; "" is one that cannot be worked out
	downloads int             // counts downloads; a construct contains one if walking it raises this
	fetched   map[string]bool // variables that hold a download
	vars      map[string]*variable

	inner, innerSize int // the scripts handed to shells
	partsLeft        int
	askedBytes       int   // the paths that the sandbox was asked about
	limitErr         error // the first limit that was exceeded
}

// scope is what a command inherits from the constructs around it.
type scope struct {
	src   string
	depth int
	piped bool   // stdin carries a download
	input *word  // stdin, where the script spells it out
	names []word // patterns for the files whose names are on stdin
	stage *stage
	flow  flow
}

// printable shortens a script's text and replaces its control characters, since a terminal shows the reasons.
func printable(text string) string {
	runes := []rune(text[:min(len(text), 50*utf8.UTFMax)])
	if len(runes) > 48 {
		runes = append(runes[:47], '…')
	}
	for i, c := range runes {
		if !unicode.IsPrint(c) {
			runes[i] = '?'
		}
	}
	return string(runes)
}

func (r *rater) script(src string, sc scope) {
	if sc.depth > 0 {
		r.inner, r.innerSize = r.inner+1, r.innerSize+len(src)
	}
	if r.inner > maxInner || r.innerSize > maxInnerSize {
		r.limitErr = cmp.Or(r.limitErr, errInner)
	}
	if r.limitErr != nil {
		return
	}
	stmts, whole, err := parse(src, &r.partsLeft)
	if err != nil {
		r.limitErr = err
		return
	}
	if !whole {
		r.raiseAlone("does not parse as bash")
	}
	sc.src, sc.flow.script = src, r.inner+1
	for _, stmt := range stmts {
		syntax.Walk(stmt, r.survey)
	}
	for _, stmt := range stmts {
		r.pipeline(stmt, sc)
	}
}

// walk rates every statement and assignment under a node, whatever construct holds it.
func (r *rater) walk(node syntax.Node, sc scope) {
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Stmt:
			r.pipeline(n, sc)
			return false
		case *syntax.Assign:
			before := r.downloads
			var value word
			if n.Value != nil {
				value = r.word(n.Value, sc)
			}
			if n.Array != nil {
				r.walk(n.Array, sc)
			}
			if n.Index != nil {
				r.walk(n.Index, sc)
			}
			if n.Name != nil && !n.Naked {
				r.assign(n.Name.Value)
				r.store(n, value, sc.flow)
				if r.downloads > before {
					r.fetched[n.Name.Value] = true
				}
			}
			return false
		case *syntax.ParamExp:
			if n.Param != nil && r.fetched[n.Param.Value] {
				r.downloads++
			}
		}
		return true
	})
}

func (r *rater) assign(name string) {
	if among("LD_PRELOAD LD_AUDIT BASH_ENV PROMPT_COMMAND GIT_EXTERNAL_DIFF GIT_SSH_COMMAND LESSOPEN", name) {
		r.raise(Medium, name+" makes programs run other code")
	}
}

func stagesOf(stmt *syntax.Stmt) []*syntax.Stmt {
	b, ok := stmt.Cmd.(*syntax.BinaryCmd)
	if ok && (b.Op == syntax.Pipe || b.Op == syntax.PipeAll) && len(stmt.Redirs) == 0 {
		return append(stagesOf(b.X), stagesOf(b.Y)...)
	}
	return []*syntax.Stmt{stmt}
}

func (r *rater) pipeline(stmt *syntax.Stmt, sc scope) {
	stmts := stagesOf(stmt)
	stages := make([]stage, len(stmts))
	if len(stmts) > 1 || stmt.Background {
		sc.flow = sc.flow.within(stmt)
	}
	for i, s := range stmts {
		before, dirs := r.downloads, r.dirs
		sc.stage = &stages[i]
		r.statement(s, sc)
		stages[i].downloads = r.downloads > before
		sc.piped = sc.piped || stages[i].downloads
		sc.input, sc.names = stages[i].output, stages[i].names
		if len(stmts) > 1 || stmt.Background {
			r.dirs = dirs
		}
	}
	r.applyGlobs(stages)
}

func (r *rater) statement(stmt *syntax.Stmt, sc scope) {
	outer := sc
	var sinks []*syntax.Redirect
	for _, rd := range stmt.Redirs {
		if isSink(rd.Word) {
			sinks = append(sinks, rd)
		} else {
			r.redirect(rd, &sc)
		}
	}
	before, dirs := r.downloads, r.dirs
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		assigning := outer
		if len(cmd.Args) > 0 {
			// These are for the one program, so the script's own words never see them.
			assigning.flow.until = 1
		}
		for _, a := range cmd.Assigns {
			r.walk(a, assigning)
		}
		r.command(r.words(cmd.Args, outer), sc)
	case *syntax.Subshell:
		sc.flow = sc.flow.within(cmd)
		r.walk(cmd, sc)
		r.dirs = dirs
	case *syntax.Block, *syntax.DeclClause:
		r.walk(cmd, sc)
	case *syntax.BinaryCmd:
		first := sc
		if _, chained := cmd.X.Cmd.(*syntax.BinaryCmd); chained && cmd.Op == syntax.AndStmt {
			first.flow.chainEnd = max(cmd.End().Offset(), sc.flow.chainEnd)
		}
		r.pipeline(cmd.X, first)
		dirs, sc.flow = r.dirs, sc.flow.within(cmd)
		r.pipeline(cmd.Y, sc)
		if cmd.Op == syntax.OrStmt {
			r.mayBeIn(dirs)
		}
	default:
		sc.flow = sc.flow.within(cmd)
		r.walk(cmd, sc)
		r.mayBeIn(dirs)
	}
	sc.piped = sc.piped || r.downloads > before
	for _, rd := range sinks {
		r.word(rd.Word, sc)
	}
}

// isSink reports whether a word is >(…), which reads what its command writes.
func isSink(w *syntax.Word) bool {
	if w == nil || len(w.Parts) != 1 {
		return false
	}
	p, ok := w.Parts[0].(*syntax.ProcSubst)
	return ok && p.Op == syntax.CmdOut
}

// command rates one simple command. Wrappers come back here with the command that they run.
func (r *rater) command(argv []word, sc scope) {
	if len(argv) == 0 {
		return
	}
	if sc.depth > maxWrappers {
		r.limitErr = cmp.Or(r.limitErr, errWrappers)
	}
	if r.limitErr != nil {
		return
	}
	sc.depth++
	first := argv[0]
	c := call{r: r, sc: sc, name: path.Base(first.text), args: argv[1:]}
	if len(r.rules.Forbidden)+len(r.rules.Allowlist) > 0 {
		sc.stage.record(c.name, argv)
	}
	if first.download {
		sc.stage.deny("runs a download as a command")
	}
	if first.split || first.glob || strings.Contains(c.name, unknown) {
		r.raiseAlone("the command's name is computed")
		return
	}
	inSystemDir := among("/bin /usr/bin /sbin /usr/sbin /usr/local/bin", path.Dir(first.text))
	if strings.Contains(first.text, "/") && !inSystemDir {
		r.raise(Medium, "runs the program "+printable(first.shown))
	}
	if slices.Contains(r.rules.DoubleConfirm, c.name) {
		r.raiseAlone(printable(c.name) + " is in security.require_double_confirm")
	}
	c.apply()
}
