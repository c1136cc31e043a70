package gitsync

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// PruneOptions say which refs below refs/nestbox/ go.
type PruneOptions struct {
	// Runs lose their refs.
	Runs []string
	// GoneMoves are those runs' moves, and KeptMoves those of the runs that can still be undone. A ref that an undo
	// made goes if only the former name its object.
	GoneMoves, KeptMoves []Move
	// Bundle is the file to make for objects that no branch or tag leads to.
	Bundle string
}

// Pruned is what Prune did.
type Pruned struct {
	// Refs are the deletions.
	Refs []Move
	// Bundled says that the bundle was made.
	Bundled bool
}

// MayHaveKeptRefs is false for a directory that is certain to have no ref below refs/nestbox/. It starts no process.
func MayHaveKeptRefs(root string) bool {
	dotGit := filepath.Join(root, ".git")
	if !isDir(root, ".git") {
		return exists(root, ".git")
	}
	packed, err := readFile(dotGit, "packed-refs", maxLargeFile)
	return exists(dotGit, strings.TrimSuffix(keptRefs, "/")) || exists(dotGit, "reftable") ||
		ignoreMissing(err) != nil || strings.Contains(string(packed), " "+keptRefs)
}

// Prune deletes the refs of runs that are gone. Before that it saves what only those refs lead to.
func (r *Repo) Prune(ctx context.Context, options PruneOptions) (pruned Pruned, err error) {
	g, err := r.session(ctx)
	if err != nil {
		return pruned, err
	}
	defer g.close()
	listed, err := g.run("", "for-each-ref", "--format=%(objectname) %(refname)", keptRefs)
	if err != nil {
		return pruned, err
	}
	gone, kept := namedBy(options.GoneMoves), namedBy(options.KeptMoves)
	var deletions []Move
	for line := range strings.Lines(listed) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		run, _, _ := strings.Cut(strings.TrimPrefix(ref, keptRefs), "/")
		if slices.Contains(options.Runs, run) || keptRefs+run == undoneRefs && gone[id] && !kept[id] {
			deletions = append(deletions, Move{Ref: ref, Old: id})
		}
	}
	if len(deletions) == 0 {
		return pruned, nil
	}
	if pruned.Bundled, err = g.bundle(deletions, options.Bundle); err != nil {
		return pruned, err
	}
	if err := g.step(deletions, "nestbox: clean"); err != nil {
		return pruned, err
	}
	pruned.Refs = deletions
	return pruned, nil
}

func namedBy(moves []Move) map[string]bool {
	named := map[string]bool{}
	for _, m := range moves {
		for _, id := range slices.Concat(objects(m.Old), objects(m.New)) {
			named[id] = true
		}
	}
	return named
}

// bundle saves what the refs lead to and no branch or tag does, and reports whether there was any. A remote-tracking
// branch does not count, since a fetch can take it away.
func (g *session) bundle(refs []Move, path string) (bool, error) {
	var names []string
	for _, m := range refs {
		names = append(names, m.Ref)
	}
	others, err := g.run("", "for-each-ref", "--format=^%(objectname)", branches, tags)
	if err != nil {
		return false, err
	}
	revisions := lines(append(names, strings.Fields(others)...))
	// With --objects an annotated tag counts too.
	only, err := g.run(revisions, "rev-list", "--objects", "--max-count=1", "--stdin")
	if err != nil || only == "" {
		return false, err
	}
	// Git may run as the repository's owner, who cannot write the state directory.
	made := filepath.Join(g.scratch, "incoming", "bundle")
	if _, err := g.run(revisions, "bundle", "create", made, "--stdin"); err != nil {
		return false, err
	}
	// A git that misreads its input leaves refs out without an error.
	heads, err := g.run("", "bundle", "list-heads", made)
	if err != nil {
		return false, err
	}
	left := strings.Fields(heads)
	for i := 0; i < len(left); i += 2 {
		revisions += "^" + left[i] + "\n"
	}
	if only, err = g.run(revisions, "rev-list", "--objects", "--max-count=1", "--stdin"); err != nil {
		return false, err
	} else if only != "" {
		return false, errors.New("git left commits out of their bundle; upgrade git")
	}
	return true, copyDurably(made, path)
}

func copyDurably(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := io.Copy(file, source); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
