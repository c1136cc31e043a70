package gitsync

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/gitsettings"
)

// Going on with an operation, or giving it up, writes files that no diff of the run shows.

const (
	maxPatches = 1000
	linkMode   = "120000"
)

// checkPending refuses an operation that has yet to change what git itself runs. It returns a note on the files that
// other tools would run.
func (p *plan) checkPending(moves []Move, masked []string) []string {
	m := find(p.allowed(moves), operationRef)
	if m.New == "" {
		return nil
	}
	executed, err := p.pendingPrograms(decodeOperation(m.Old), decodeOperation(m.New), masked)
	if err != nil {
		p.refuse(operationRef, cannotHandBack+err.Error())
	}
	if len(executed) == 0 {
		return nil
	}
	return []string{"going on with what git left unfinished, or giving it up, can change files " +
		"that tools on the host run: " + truncate.List(executed)}
}

func (p *plan) pendingPrograms(own, op operation, masked []string) (executed []string, err error) {
	g := p.git
	patched, err := g.patchedFiles(own, op)
	if err != nil {
		return nil, err
	}
	listed := listOf(masked)
	for _, d := range patched {
		if isListed(listed, d.path) {
			return nil, fmt.Errorf("a patch changes the masked file %.200q", d.path)
		}
	}
	commits, err := p.newHistory(op, "--branches", "--tags", "--remotes")
	if err != nil {
		return nil, err
	}
	changes, err := g.changesOf(commits)
	if err != nil || len(changes)+len(patched) == 0 {
		return nil, err
	}
	programs, err := g.findPrograms()
	if err != nil {
		return nil, err
	}
	harmless := func(d difference) bool { return !programs.Has(d.path) && !diff.Executed(d.path, d.mode == linkMode) }
	if changes, err = p.withoutUsersVersions(slices.DeleteFunc(changes, harmless)); err != nil {
		return nil, err
	}
	for _, d := range slices.Concat(changes, slices.DeleteFunc(patched, harmless)) {
		if programs.Has(d.path) {
			return nil, fmt.Errorf("it would change %.200q, which decides what your git runs", d.path)
		}
		if d.mode != "" {
			executed = append(executed, fmt.Sprintf("%.200q", d.path))
		}
	}
	return sorted.Union(executed), nil
}

// findPrograms reads the settings as they are, since the user or a command may have changed them during the run.
func (g *session) findPrograms() (*gitsettings.Programs, error) {
	env := g.user.options.Env
	if env == nil {
		env = os.Environ()
	}
	return gitsettings.FindPrograms(g.ctx, gitsettings.Options{
		Git: g.program, Env: env, Root: g.root, GitDir: g.gitDir, Common: g.common,
	})
}

// withoutUsersVersions leaves out the changes that the user's history has too, as it has for a commit that was rebased.
func (p *plan) withoutUsersVersions(changes []difference) ([]difference, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	paths := map[string]bool{}
	for _, d := range changes {
		// A path that does not fit on a line counts as changed.
		if !strings.ContainsAny(d.path, "\r\n") {
			paths[d.path] = true
		}
	}
	input := slices.Concat(p.ownCommits(), []string{"--"}, slices.Sorted(maps.Keys(paths)))
	output, err := p.git.with("GIT_LITERAL_PATHSPECS=1").run(lines(input),
		"rev-list", "--full-history", "--ignore-missing", "--branches", "--tags", "--remotes", "--stdin")
	if err != nil {
		return nil, err
	}
	versions, err := p.git.changesOf(objects(output))
	known := map[difference]bool{}
	for _, d := range versions {
		known[d] = true
	}
	return slices.DeleteFunc(changes, func(d difference) bool { return known[d] }), err
}

// changesOf returns the entries in which commits differ from all of their parents.
func (g *session) changesOf(commits []string) ([]difference, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	output, err := g.run(lines(commits), "diff-tree", "--stdin", "--no-commit-id", "--root", "-c", "-r", "-z", "--raw",
		"--no-abbrev", "--no-renames", "--ignore-submodules=none")
	var changes []difference
	for all := records(output); len(all) >= 2; all = all[2:] {
		// A record has a colon for each parent, the parents' modes and the commit's, and likewise the objects.
		parents, fields := strings.Count(all[0], ":"), strings.Fields(all[0])
		switch {
		case parents == 0 || len(fields) != 2*parents+3:
			return nil, fmt.Errorf("git diff-tree printed %.80q", all[0])
		case fields[parents] == "000000":
			changes = append(changes, difference{path: all[1]})
		default:
			changes = append(changes, difference{all[1], fields[parents], fields[2*parents+1]})
		}
	}
	return changes, err
}

// patchedFiles returns what `git am` has yet to change, apart from what the user's own patches do. Each may be a link.
func (g *session) patchedFiles(own, op operation) ([]difference, error) {
	const optionsFile, patchFile = "rebase-apply/apply-opt", "rebase-apply/patch"
	if op.has("rebase-apply/rebasing") {
		return nil, nil
	}
	if own.has("rebase-apply/rebasing") || !op.agrees(own, optionsFile) {
		own = nil
	}
	mails, owned := op.mails(), setOf(own.mails())
	var patches []string
	// The patch that has stopped the operation is applied again by `git am --retry`.
	checkCurrent, count := !op.agrees(own, patchFile), 0
	for i, name := range mails {
		isOwned := owned[name] && op.agrees(own, name)
		if isOwned && (i > 0 || !checkCurrent) {
			continue
		}
		count++
		if count > maxPatches {
			return nil, fmt.Errorf("it has more than %d patches left", maxPatches)
		}
		patch, err := g.patchOf(op[name])
		if err != nil {
			return nil, err
		}
		checkCurrent = checkCurrent && patch != op[patchFile]
		if !isOwned {
			patches = append(patches, patch)
		}
	}
	if checkCurrent {
		patches = append(patches, op[patchFile])
	}
	args := []string{"apply", "--numstat", "-z", "--whitespace=nowarn"}
	for _, match := range regexp.MustCompile(`'(-p\d+|--directory=[^']*)'`).FindAllStringSubmatch(op[optionsFile], -1) {
		args = append(args, match[1])
	}
	var files []difference
	for _, patch := range slices.DeleteFunc(patches, func(patch string) bool { return patch == "" }) {
		// Only the reversed patch shows the old name of a file that is renamed.
		for _, direction := range []string{"--no-reverse", "--reverse"} {
			output, err := g.run(patch, append(args, direction)...)
			if err != nil {
				return nil, err
			}
			for _, record := range records(output) {
				fields := strings.SplitN(record, "\t", 3)
				name := strings.TrimSuffix(fields[len(fields)-1], "\r")
				files = append(files, difference{path: name, mode: linkMode})
			}
		}
	}
	return files, nil
}

// patchOf decodes a mail as `git am` does.
func (g *session) patchOf(mail string) (string, error) {
	dir := filepath.Join(g.scratch, "incoming")
	if _, err := g.run(mail, "mailinfo", os.DevNull, filepath.Join(dir, "patch")); err != nil {
		return "", err
	}
	patch, err := readFile(dir, "patch", 4*maxOperation)
	return string(patch), err
}
