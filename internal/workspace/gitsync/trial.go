package gitsync

import (
	"errors"
	"path/filepath"
)

// ResetSettings takes back what commands have done to a fork's configuration and hooks, none of which ever reaches the
// real repository. No command may have had the fork yet.
func (d *Dir) ResetSettings() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var problems []error
	for _, name := range []string{"config", "config.worktree", "hooks", "info/exclude", ignoreCopy, attributesCopy} {
		problems = append(problems, Remove(filepath.Join(d.path, name)))
	}
	r := d.repo
	index, err := r.readIndex()
	w := newWriter(d.path, r.sandboxUser)
	w.text("config", r.user.config()+r.config.exported)
	w.text("info/exclude", d.excludeFile())
	r.writeUserFiles(w, index)
	return errors.Join(errors.Join(problems...), err, w.close())
}

// TouchedScript returns a POSIX sh script that prints the paths which the new commits below HEAD change, then an empty
// path, then those that are staged. Each ends in a NUL.
func (d *Dir) TouchedScript() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return scriptStart + `git rev-parse -q --verify HEAD >/dev/null || exit 0
printf '^%s\n' ` + words(d.boundary...) + ` | grep -v '^^$' | git rev-list --ignore-missing HEAD --stdin |
	git diff-tree --stdin -r -z -c --root --no-commit-id --name-only
printf '\0'
git diff-index --cached -z --name-only HEAD
`
}

// Staging lists the paths that an index is to have as the files do, and those that it is to lose.
type Staging struct{ Present, Absent []string }

func (s Staging) script() string {
	return "update --force-remove " + words(s.Absent...) + "\nupdate --add " + words(s.Present...) + "\n"
}

// AmendScript returns a POSIX sh script that stages both lists. If that makes the first differ from HEAD, it commits
// that one, and nothing else, and prints a line.
func AmendScript(committed, staged Staging, message string) string {
	return scriptStart + `update() {
	how=$1
	shift
	[ $# = 0 ] || printf '%s\0' "$@" | git update-index "$how" --replace -z --stdin
}
` + staged.script() + committed.script() + `GIT_INDEX_FILE=$(git rev-parse --git-path nestbox-index)
export GIT_INDEX_FILE
git read-tree HEAD
` + committed.script() + `tree=$(git write-tree --missing-ok)
rm -f "$GIT_INDEX_FILE"
[ "$tree" != "$(git rev-parse 'HEAD^{tree}')" ] || exit 0
GIT_AUTHOR_NAME=$(git log -1 --format=%cn) GIT_AUTHOR_EMAIL=$(git log -1 --format=%ce)
export GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME="$GIT_AUTHOR_NAME" GIT_COMMITTER_EMAIL="$GIT_AUTHOR_EMAIL"
git update-ref -m 'nestbox: protected paths' HEAD "$(git commit-tree -p HEAD -m ` + words(message) + ` "$tree")"
echo committed
`
}
