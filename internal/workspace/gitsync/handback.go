package gitsync

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nestbox/nestbox/internal/base/truncate"
)

// The host's git obeys what an operation holds. So each file that comes back from the sandbox is either as the user's
// git wrote it, or has a known name and a format in which it can name no program and no path outside the repository.

const (
	// strategies are those that are built into git. For another name it runs the program git-merge-NAME.
	strategies      = `(ort|recursive|resolve|octopus|ours|subtree)`
	strategyOptions = `(ours|theirs|patience|histogram|diff-algorithm=\w+|(no-)?renormalize|no-renames|` +
		`ignore-(space-change|all-space|space-at-eol|cr-at-eol)|(find-renames|rename-threshold)(=[\d.%]+)?|` +
		`subtree(=` + innerPath + `)?)`
	// innerPath is relative, and has no part that starts with a dot.
	innerPath    = `(\w[\w.+@ -]*/?)+`
	applyOptions = `(--whitespace=[\w-]+|--ignore-(space-change|whitespace)|-[Cp]\d+|--directory=` + innerPath +
		`|--(in|ex)clude=[^'\n]*)`
	// quoted is a string as git quotes it for a shell.
	quoted = `'[^']*'(\\['!]'[^']*')*`

	signingFile      = "gpg_sign_opt"
	sequencerOptions = "sequencer/opts"

	cannotHandBack = "what git left unfinished in the sandbox cannot be handed back: "
)

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)\n?$`) }

// The formats are patterns, which are compiled on use so that a container's start does not pay for them.
const (
	anyText     = `(?s).*`
	oneWord     = `[\w-]*`
	objectNames = `([0-9a-f]{40,64}(\s+|$))*`
	todoList    = "todo"
)

// formatOf returns the pattern for a file's content, or todoList, or "" for a file that is not known.
func formatOf(name string) string {
	dir, file, inDir := strings.Cut(name, "/")
	switch {
	case isOperationRef(name), name == "MERGE_HEAD":
		return objectNames
	case name == "MERGE_MODE", inDir && file == "":
		return oneWord
	case !inDir, dir == "rebase-apply" && strings.Trim(file, "0123456789") == "":
		return anyText
	}
	switch file {
	case "git-rebase-todo", "git-rebase-todo.backup", "todo":
		return todoList
	case "onto", "orig-head", "head", "autostash", "amend", "squash-onto", "original-commit":
		return objectNames
	case "abort-safety", "stopped-sha", "rewritten", "rewritten-list", "rewritten-pending":
		return `[0-9a-f\s]*`
	case "done", "message", "message-squash", "message-fixup", "current-fixups", "msg", "info", "patch", "final-commit":
		return anyText
	case "msgnum", "end", "next", "last", "interactive", "quiet", "verbose", "signoff", "sign", "dropped",
		"cdate_is_adate", "ignore_date", "allow_rerere_autoupdate", "rerere-autoupdate", "reschedule-failed-exec",
		"no-reschedule-failed-exec", "drop_redundant_commits", "keep_redundant_commits", "applying", "rebasing", "keep",
		"messageid", "scissors", "quoted-cr", "threeway", "utf8", "dirtyindex":
		return oneWord
	case "head-name":
		return `detached HEAD|refs/heads/\S+`
	case "refs-to-delete":
		return `(refs/rewritten/\S+\n)*`
	case "update-refs":
		return `(refs/heads/\S+\n[0-9a-f]+\n[0-9a-f]+\n)*`
	case "author-script":
		return `(GIT_AUTHOR_(NAME|EMAIL|DATE)=` + quoted + `\n)*`
	case "strategy":
		return strategies
	case "strategy_opts":
		return `( ?(--` + strategyOptions + `|"` + strategyOptions + `"|'--` + strategyOptions + `'))*`
	case "apply-opt":
		return `( '` + applyOptions + `')*`
	case "opts":
		return `(\[options\]\n(\t(` +
			`(no-commit|edit|allow-(empty|empty-message|ff|rerere-auto)|(keep|drop)-redundant-commits|signoff|` +
			`record-origin|mainline|default-msg-cleanup) = \w+|` +
			`strategy = ` + strategies + `|strategy-option = ` + strategyOptions + `)\n)*)?`
	}
	return ""
}

// unsigned returns the operation without its request to sign commits, for which the sandbox has no key.
func (op operation) unsigned() operation {
	op = maps.Clone(op)
	maps.DeleteFunc(op, func(name, _ string) bool { return strings.HasSuffix(name, "/"+signingFile) })
	if op.has(sequencerOptions) {
		op[sequencerOptions] = strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(op[sequencerOptions])),
			func(line string) bool { return strings.HasPrefix(line, "\tgpg-sign =") }), "")
	}
	return op
}

// handBack returns what the sandbox's operation may become in the real repository, whose own is base, and describes
// what it has left out. It fails if git could not go on correctly with less.
func handBack(base, theirs operation) (safe operation, leftOut []string, err error) {
	safe, theirs = operation{}, theirs.unsigned()
	exported, patterns := base.unsigned(), map[string]*regexp.Regexp{}
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		text, format := theirs[name], formatOf(name)
		switch {
		case exported.agrees(theirs, name):
			safe[name] = base[name]
		case format == "":
			leftOut = append(leftOut, "the file "+name)
		case format == todoList:
			var commands []string
			if safe[name], commands, err = safeTodo(text, base[name]); err != nil {
				return nil, nil, fmt.Errorf("%s has %w", name, err)
			}
			if name == todoFile {
				leftOut = append(leftOut, commands...)
			}
		default:
			if patterns[format] == nil {
				patterns[format] = whole(format)
			}
			if !patterns[format].MatchString(text) || strings.HasPrefix(text, "refs/") && format != anyText &&
				slices.ContainsFunc(strings.Split(text, "\n"), badRef) {
				return nil, nil, fmt.Errorf("%s holds %.80q, which nestbox does not pass on", name, text)
			}
			safe[name] = text
		}
	}
	for _, dir := range operationDirs {
		if name := dir + "/" + signingFile; base.has(name) && safe.has(dir+"/") {
			safe[name] = base[name]
		}
	}
	return safe, leftOut, nil
}

func badRef(word string) bool {
	return strings.HasPrefix(word, "refs/") && !isBranch(word) && !isCompanion(word)
}

// safeTodo returns a rebase's or cherry-pick's list of steps without comments. Of the exec lines it keeps those that
// the user's own list has, in that order, and returns the others.
func safeTodo(text, own string) (safe string, leftOut []string, err error) {
	var steps strings.Builder
	owned := slices.Collect(strings.Lines(own))
	for line := range strings.Lines(text) {
		words := parseStep(line)
		switch {
		case len(words) == 0 || !unicode.IsLetter(rune(words[0][0])):
		case words[0] == "exec" || words[0] == "x":
			if at := slices.Index(owned, line); at >= 0 {
				owned = owned[at+1:]
				steps.WriteString(line)
			} else {
				leftOut = append(leftOut, fmt.Sprintf("the step %.80q", strings.TrimSpace(line)))
			}
		case validStep(words[0], words[1:]):
			steps.WriteString(line)
		default:
			return "", nil, fmt.Errorf("the step %.80q, which nestbox does not pass on", strings.TrimSpace(line))
		}
	}
	return steps.String(), leftOut, nil
}

func validStep(command string, args []string) bool {
	if len(args) > 1 && strings.EqualFold(args[0], "-c") {
		args = args[1:]
	}
	switch command {
	case "break", "b", "noop":
		return len(args) == 0
	case "pick", "p", "revert", "edit", "e", "reword", "r", "squash", "s", "fixup", "f", "drop", "d":
		return len(args) > 0 && isObjectName(args[0])
	case "label", "l":
		return len(args) == 1 && validRef(rewritten+args[0])
	case "update-ref", "u":
		return len(args) == 1 && isBranch(args[0])
	case "reset", "t", "merge", "m":
		// pinCommits checks these, since it takes the whole operation to tell a label.
		return len(args) > 0 && args[0][0] != '-'
	}
	return false
}

// isObjectName reports whether a word could be an object's name, which may be abbreviated.
func isObjectName(word string) bool {
	return len(word) >= 4 && len(word) <= 64 && strings.Trim(word, "0123456789abcdef") == ""
}

// takeOperation adds the sandbox's operation to its manifest, or else the reason why the checkout cannot be imported.
// It returns notes on what it has left out.
func (d *Dir) takeOperation(g *session, theirs *manifest) []string {
	base := decodeOperation(d.base[operationRef])
	op, err := d.repo.readOperation(d.path)
	var leftOut []string
	if err == nil {
		op, leftOut, err = handBack(base, op)
	}
	if err == nil {
		err = g.checkObjects([]Move{{operationRef, d.base[operationRef], op.encode()}})
	}
	if err == nil {
		err = g.pinCommits(base, op)
	}
	if err != nil {
		theirs.state[operationRef] = d.base[operationRef]
		theirs.unfinished = cannotHandBack + err.Error()
		return nil
	}
	theirs.state[operationRef] = op.encode()
	if len(leftOut) == 0 {
		return nil
	}
	return []string{"these parts of what git left unfinished stay in the sandbox, " +
		"since they could make your git run a program: " + truncate.List(leftOut)}
}

// howToGoOn returns a note if the moves leave an operation unfinished.
func howToGoOn(moves []Move) []string {
	command := decodeOperation(find(moves, operationRef).New).command()
	if command == "" {
		return nil
	}
	return []string{fmt.Sprintf("`git %s` is unfinished; go on with `git %[1]s --continue`, "+
		"or give it up with `git %[1]s --abort`", command)}
}

// autostashes reads only their files, so that nothing else in the directory's operation can stand in the way.
func (d *Dir) autostashes() []string {
	op := operation{}
	for _, name := range autostashFiles {
		data, _ := readFile(d.path, name, maxRefName)
		op[name] = string(data)
	}
	return slices.DeleteFunc(op.autostashes(), func(id string) bool { return !d.repo.validID(id) })
}

// keepAutostashes gives a ref to the uncommitted work that git has put aside on either side, since only a file names
// it.
func (d *Dir) keepAutostashes(g *session, under string) (notes []string, err error) {
	own, theirs := decodeOperation(d.base[operationRef]).autostashes(), d.autostashes()
	if slices.Equal(own, theirs) {
		return nil, nil
	}
	ids := slices.DeleteFunc(slices.Concat(theirs, own), func(id string) bool { return !g.validID(id) })
	present, err := g.run(lines(ids), "rev-list", "--no-walk=unsorted", "--ignore-missing", "--stdin")
	if err != nil {
		return nil, err
	}
	var all []keptObject
	for _, id := range objects(present) {
		all = append(all, keptObject{autostash, id})
	}
	refs, err := g.keep(under, all)
	if err != nil {
		return nil, err
	}
	for i, k := range all {
		if !slices.Contains(own, k.id) {
			notes = append(notes, fmt.Sprintf("git put uncommitted changes aside, and has not brought them back yet; "+
				"they are kept as %s (%.12s), which `git stash apply` takes", refs[i], k.id))
		}
	}
	return notes, nil
}
