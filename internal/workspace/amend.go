package workspace

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxTouched bounds, in bytes, the list of paths that git has changed.
const maxTouched = 64 << 20

// PutBackInGit makes git agree with files that have been put back, which now are that tree. If a new commit has changed
// a protected path, and HEAD has it otherwise than the files do, one more commit corrects that. Of the restored paths,
// those that are staged are staged again.
func (w *Workspace) PutBackInGit(
	ctx context.Context, tree snapshot.Hash, protected func(path string) bool, restored []string,
) (committed bool, err error) {
	if w.git == nil || !w.git.dir.Changed() {
		return false, nil
	}
	printed := limitedText{room: maxTouched}
	if err := w.runGit(ctx, w.GitMounts(), w.git.dir.TouchedScript(), &printed); err != nil {
		return false, err
	}
	inCommits, inIndex, _ := strings.Cut("\x00"+printed.text.String(), "\x00\x00")
	wasRestored := map[string]bool{}
	for _, path := range restored {
		wasRestored[path] = true
	}
	exempt := w.Host.Protected()
	changed := pathsIn(inCommits, func(path string) bool {
		isBelow := func(dir string) bool { return locate.Within(path, dir) }
		return wasRestored[path] || protected(path) && !slices.ContainsFunc(exempt, isBelow)
	})
	staged := pathsIn(inIndex, func(path string) bool { return wasRestored[path] })
	if len(changed)+len(staged) == 0 {
		return false, nil
	}
	printed = limitedText{room: maxTouched}
	files := w.Host.Store.Finder(tree)
	script := gitsync.AmendScript(stagingOf(files, changed), stagingOf(files, staged), "Put back the protected paths")
	if err := files.Err(); err != nil {
		return false, err
	}
	if err := w.runGit(ctx, w.GitMounts(), script, &printed); err != nil {
		return false, err
	}
	return printed.text.Len() > 0, w.git.pull(ctx)
}

// stagingOf leaves out directories. Each is a submodule, or is staged with what it holds.
func stagingOf(files *snapshot.Finder, paths []string) (s gitsync.Staging) {
	for _, path := range paths {
		switch files.Find(path).Kind {
		case snapshot.Absent:
			s.Absent = append(s.Absent, path)
		case snapshot.File, snapshot.Link:
			s.Present = append(s.Present, path)
		case snapshot.Dir:
		}
	}
	return s
}

// pathsIn returns the wanted paths of a list that has NULs between them, each once.
func pathsIn(list string, wanted func(path string) bool) []string {
	paths := strings.Split(list, "\x00")
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" || !wanted(path) })
	slices.Sort(paths)
	return slices.Compact(paths)
}

type limitedText struct {
	text strings.Builder
	room int
}

func (l *limitedText) Write(p []byte) (int, error) {
	l.room -= len(p)
	if l.room < 0 {
		return 0, io.ErrShortWrite
	}
	return l.text.Write(p)
}
