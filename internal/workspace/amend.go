package workspace

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/gitsync"
)

// maxTouched bounds, in bytes, the list of paths that git has changed.
const maxTouched = 64 << 20

// PutBackInGit makes git agree with files that have been put back. If a new commit has changed a path that is
// protected, and HEAD has it otherwise than the files do, one more commit corrects that, and is reported. Of the
// restored paths, those that are staged are staged again.
func (w *Workspace) PutBackInGit(
	ctx context.Context, protected func(path string) bool, restored []string,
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
		return wasRestored[path] || protected(path) && !slices.Contains(exempt, path)
	})
	staged := pathsIn(inIndex, func(path string) bool { return wasRestored[path] })
	if len(changed)+len(staged) == 0 {
		return false, nil
	}
	printed = limitedText{room: maxTouched}
	err = w.runGit(ctx, w.GitMounts(), gitsync.AmendScript(changed, staged, "Put back the protected paths"), &printed)
	if err != nil {
		return false, err
	}
	return printed.text.Len() > 0, w.git.pull(ctx)
}

// pathsIn returns the wanted paths of a list that has NULs between them, each once.
func pathsIn(list string, wanted func(path string) bool) []string {
	paths := slices.DeleteFunc(strings.Split(list, "\x00"), func(path string) bool { return path == "" || !wanted(path) })
	slices.Sort(paths)
	return slices.Compact(paths)
}

type limitedText struct {
	text strings.Builder
	room int
}

func (l *limitedText) Write(p []byte) (int, error) {
	if l.room -= len(p); l.room < 0 {
		return 0, io.ErrShortWrite
	}
	return l.text.Write(p)
}
