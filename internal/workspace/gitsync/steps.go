package gitsync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	sequencerTodo  = "sequencer/todo"
	updateRefsFile = "rebase-merge/update-refs"
)

// step is a line of a rebase's or cherry-pick's list, in words.
type step []string

func parseStep(line string) step {
	return strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(" \t\r\n", c) })
}

func (s step) is(commands ...string) bool { return len(s) > 1 && slices.Contains(commands, s[0]) }

// operands returns the words that git looks up: first those that name a commit, then those that may also be labels.
func (s step) operands() (commits, targets []string) {
	switch {
	case s.is("reset", "t") && len(s) > 2 && s[1] == "[new" && s[2] == "root]":
	case s.is("reset", "t"):
		targets = s[1:2]
	case s.is("merge", "m"):
		targets = s[1:]
		if len(s) > 2 && strings.EqualFold(s[1], "-c") {
			commits, targets = s[2:3], s[3:]
		}
		if comment := slices.Index(targets, "#"); comment >= 0 {
			targets = targets[:comment]
		}
	case s.is("fixup", "f") && len(s) > 2 && strings.EqualFold(s[1], "-c"):
		commits = s[2:3]
	case s.is("pick", "p", "revert", "edit", "e", "reword", "r", "squash", "s", "fixup", "f"):
		commits = s[1:2]
	}
	return commits, targets
}

// steps returns those of both lists.
func (op operation) steps() []step {
	var all []step
	for line := range strings.Lines(op[todoFile] + "\n" + op[sequencerTodo]) {
		all = append(all, parseStep(line))
	}
	return all
}

// mapNames returns a list of steps with each operand that is no label replaced.
func (op operation) mapNames(list string, replace func(name string) string) string {
	var text strings.Builder
	labels := map[string]bool{}
	for line := range strings.Lines(op[list]) {
		s := parseStep(line)
		if s.is("label", "l") {
			labels[s[1]] = true
		}
		// The operands share their memory with s.
		commits, targets := s.operands()
		before := slices.Clone(s)
		for i, name := range commits {
			commits[i] = replace(name)
		}
		for i, name := range targets {
			if !labels[name] && !op.has(rewritten+name) {
				targets[i] = replace(name)
			}
		}
		if !slices.Equal(s, before) {
			line = strings.Join(s, " ") + "\n"
		}
		text.WriteString(line)
	}
	return text.String()
}

// stepNames returns the operands that are no labels.
func (op operation) stepNames() []string {
	var all []string
	for _, list := range []string{todoFile, sequencerTodo} {
		op.mapNames(list, func(name string) string {
			all = append(all, name)
			return name
		})
	}
	return all
}

// mails returns the files from which `git am` or `git rebase --apply` has yet to make commits.
func (op operation) mails() []string {
	next, _ := strconv.Atoi(strings.TrimSpace(op["rebase-apply/next"]))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(op)), func(name string) bool {
		file, inDir := strings.CutPrefix(name, "rebase-apply/")
		number, err := strconv.Atoi(file)
		return !inDir || err != nil || number < next
	})
}

// mailedCommits returns what `git rebase --apply` has yet to pick. It reads only a mail's first line.
func (op operation) mailedCommits() []string {
	if !op.has("rebase-apply/rebasing") {
		return nil
	}
	var ids []string
	for _, name := range op.mails() {
		line, _, _ := strings.Cut(op[name], "\n")
		id, _, _ := strings.Cut(strings.TrimPrefix(line, "From "), " ")
		ids = append(ids, id)
	}
	return ids
}

// pinCommits makes sure that what op names, and the user's own operation does not, is a commit or a label. It writes
// abbreviated names out, since git would prefer a tag or branch of that name, which a command can add at any time.
func (g *session) pinCommits(own, op operation) error {
	if maps.Equal(own, op) {
		return nil
	}
	owned := setOf(slices.Concat(own.stepNames(), own.commits(), own.mailedCommits()))
	isOwned := func(name string) bool { return owned[name] }
	whole := slices.DeleteFunc(slices.Concat(op.commits(), op.mailedCommits()), isOwned)
	names := slices.Concat(whole, slices.DeleteFunc(op.stepNames(), isOwned))
	var queries []string
	for i, name := range names {
		if !isObjectName(name) || i < len(whole) && !g.validID(name) {
			return fmt.Errorf("it names %.80q, which is neither a commit's id nor one of its labels", name)
		}
		queries = append(queries, name+"^{commit}")
	}
	output, err := g.run(lines(queries), "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return err
	}
	ids := map[string]string{}
	for i, id := range strings.SplitN(output, "\n", len(names)) {
		if !g.validID(id) {
			return fmt.Errorf("it names %s, which is missing or is no commit", names[i])
		}
		ids[names[i]] = id
	}
	for _, list := range []string{todoFile, sequencerTodo} {
		if op.has(list) {
			op[list] = op.mapNames(list, func(name string) string { return cmp.Or(ids[name], name) })
		}
	}
	return nil
}

func setOf(items []string) map[string]bool {
	set := map[string]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}

// updatedBranches returns the branches that a rebase sets when it ends. The value is true for one that it deletes,
// which is what git does if no step has given the branch a commit by then.
func (op operation) updatedBranches() map[string]bool {
	deletes := map[string]bool{}
	for record := range slices.Chunk(strings.Split(op[updateRefsFile], "\n"), 3) {
		if len(record) == 3 {
			deletes[record[0]] = deletes[record[0]] || strings.Trim(record[2], "0") == ""
		}
	}
	for _, s := range op.steps() {
		if s.is("update-ref", "u") {
			deletes[s[1]] = false
		}
	}
	return deletes
}

// newlyUpdated returns the branches that a move of the operation adds to those that it sets, or that it deletes.
func newlyUpdated(m Move) []string {
	own, theirs := decodeOperation(m.Old).updatedBranches(), decodeOperation(m.New).updatedBranches()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(theirs)), func(branch string) bool {
		deleted, named := own[branch]
		return named && (deleted || !theirs[branch])
	})
}
