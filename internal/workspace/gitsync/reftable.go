package gitsync

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// reftableList is the file that git locks to change any ref.
const reftableList = "reftable/tables.list"

// inReftable reports whether only git can read a git directory's refs. An exported directory always keeps them in
// files, which the host can read without running git there, and which every image's git knows.
func (r *Repo) inReftable(gitDir string) bool { return r.config.reftable && gitDir == r.gitDir }

// query runs a command that only reads the real repository.
func (r *Repo) query(args ...string) (string, error) {
	g, err := r.session(context.Background())
	if err != nil {
		return "", err
	}
	defer g.close()
	return g.run("", args...)
}

// listReftable returns the values of all refs, including those outside refs/. It lacks an unborn HEAD.
func (r *Repo) listReftable() (map[string]string, error) {
	output, err := r.query("for-each-ref", "--include-root-refs", "--format=%(refname) %(objectname) %(symref)")
	if err != nil {
		return nil, fmt.Errorf("cannot read the repository's reftable, which takes git 2.45 or later: %w", err)
	}
	refs := map[string]string{}
	for line := range strings.Lines(output) {
		switch fields := strings.Split(strings.TrimSuffix(line, "\n"), " "); {
		case len(fields) != 3:
			return nil, fmt.Errorf("git for-each-ref printed %.80q", line)
		case fields[2] != "":
			refs[fields[0]] = symbolic + fields[2]
		default:
			refs[fields[0]] = fields[1]
		}
	}
	return refs, nil
}

// readReftable is readState for the real repository. The stash's log is in the format of a file.
func (r *Repo) readReftable() (state, []byte, error) {
	refs, err := r.listReftable()
	if err != nil {
		return nil, nil, err
	}
	s := state{headRef: refs[headRef]}
	if s[headRef] == "" {
		branch, err := r.query("symbolic-ref", headRef)
		if err != nil {
			return nil, nil, err
		}
		s[headRef] = symbolic + branch
	}
	for name, value := range refs {
		r.addRef(s, name, value)
	}
	if s[stashRef] == "" {
		return s, nil, nil
	}
	output, err := r.query("log", "--walk-reflogs", "--no-show-signature", "--date=raw",
		"--format=%H %cn <%ce> %cd%x09%gs", stashRef, "--")
	if err != nil {
		return nil, nil, err
	}
	var log strings.Builder
	previous := strings.Repeat("0", r.config.idLength)
	for _, entry := range slices.Backward(slices.Collect(strings.Lines(output))) {
		log.WriteString(previous + " " + strings.TrimSuffix(entry, "\n") + "\n")
		previous, _, _ = strings.Cut(entry, " ")
	}
	s[stashRef] = r.stashOf(log.String())
	return s, []byte(log.String()), nil
}
