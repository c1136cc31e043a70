package gitsync

import (
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/ignore"
)

// These POSIX sh scripts run in the root of a private copy whose git directory no command has had. They run no hook,
// since one could change the files. spared lists paths that the copy lacks or cannot write. Git leaves those as the
// commit has them, and Exclude has to hide the others.

// scriptStart defines git, and reset, which makes HEAD and the index those of a commit. Only a sparse checkout keeps
// the index's flags, with which a user can also hide edits from git.
const scriptStart = `set -eu
export GIT_LITERAL_PATHSPECS=1
command -v git >/dev/null || { echo 'the image has no git' >&2; exit 127; }
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor= -c submodule.recurse=false "$@"; }
reset() {
	[ "$(git config --bool core.sparseCheckout)" = true ] || rm -f "$(git rev-parse --git-path index)"
	git reset -q "$1" --
}
spare() { [ $# = 0 ] || git ls-files -z -- "$@" | git update-index -z --skip-worktree --stdin; }
`

// ResetScript returns a script that moves HEAD and the index to a commit, and changes no file.
func ResetScript(commit string, spared []string) string {
	return scriptStart + "reset " + words(commit) + "\nspare " + words(spared...) + "\n"
}

// CheckoutScript is ResetScript for the files too, of which only the ignored ones stay. A file that is as the commit
// has it keeps its modification time.
func CheckoutScript(commit string, spared []string) string {
	// The first clean may remove a .gitignore.
	return ResetScript(commit, spared) + `git update-index -q --refresh || :
git reset -q --hard
git clean -qfd
git clean -qfd
`
}

// Commit describes the commit that CommitScript makes.
type Commit struct {
	// Start is where the work began, and Parent where the agent's own commits have led.
	Start, Parent, Message string
}

// CommitScript returns a script that leaves HEAD detached at a commit of the files. That is Parent, if it has them all.
// What only nestbox ignores is left out too.
func CommitScript(c Commit, spared []string) string {
	return scriptStart + "start=" + words(c.Start) + " commit=" + words(c.Parent) + " message=" + words(c.Message) + `
set -- ` + words(spared...) + `
reset "$commit"
spare "$@"
exclude=$(git rev-parse --git-path info/exclude)
rules=$(cat "$exclude")
printf '%s\n' ` + words(ignore.BuiltIn) + ` "$rules" >"$exclude"
git add -A
[ $# = 0 ] || git reset -q "$start" -- "$@"
tree=$(git write-tree --missing-ok)
if [ "$tree" != "$(git rev-parse "$commit^{tree}")" ]; then
	[ -n "$(git config user.name)" ] || git config user.name nestbox
	[ -n "$(git config user.email)" ] || git config user.email nestbox@localhost
	commit=$(printf '%s\n' "$message" | git -c i18n.commitEncoding=UTF-8 commit-tree -p "$commit" "$tree")
fi
git update-ref --no-deref HEAD "$commit"
`
}

// words quotes texts for a shell.
func words(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
