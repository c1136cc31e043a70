package gitsync

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	streamHeader = "nestbox-git 1"
	maxLandmarks = 256
	maxListBytes = 64 << 20
	maxStashes   = 10_000
)

// landmarks picks HEAD's commit and some branches'. They only shorten the walk: the pack leaves out every
// borrowed object anyway.
func landmarks(s state) []string {
	ids := objects(s.commit())
	for ref, value := range s {
		if strings.HasPrefix(ref, branches) && len(ids) < maxLandmarks {
			ids = append(ids, objects(value)...)
		}
	}
	return ids
}

// PackScript returns a POSIX sh script that prints what Import reads. It runs in the workspace's root, with
// Mounts as they are: it writes the index's trees to the directory, but nothing to the workspace or /tmp.
func (f *Dir) PackScript() string { return f.packScript(f.repo.gitDir) }

func (f *Dir) packScript(gitDir string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var unfinished strings.Builder
	for _, operation := range operations() {
		fmt.Fprintf(&unfinished, "if [ -e \"$GIT_DIR/%s\" ]; then echo unfinished %s; fi\n", operation[0], operation[1])
	}
	return `set -eu
unset GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE
GIT_DIR='` + strings.ReplaceAll(gitDir, "'", `'\''`) + `'
export GIT_DIR GIT_WORK_TREE="$PWD" GIT_NO_REPLACE_OBJECTS=1 GIT_CONFIG_GLOBAL=/dev/null LC_ALL=C
command -v git >/dev/null || { echo 'the image has no git' >&2; exit 127; }
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor= -c log.showSignature=false "$@"; }
echo '` + streamHeader + `'
if ! git rev-parse --git-dir >/dev/null 2>&1; then echo destroyed; exit; fi
if head=$(git symbolic-ref -q HEAD); then head="ref: $head"; else head=$(git rev-parse --verify HEAD); fi
printf 'head %s\n' "$head"
git for-each-ref --format='ref %(objectname) %(refname) %(symref)' refs/heads refs/tags
stashes=
if git show-ref -q --verify refs/stash; then
	git log -g --format='stash %H %gs' refs/stash --
	stashes=$(git log -g --format=%H refs/stash --)
fi
` + unfinished.String() + `copy=$GIT_DIR/nestbox-index
rm -f "$copy" "$copy.lock"
tree=
if [ ! -e "$GIT_DIR/index" ] && git rev-parse -q --verify HEAD >/dev/null; then
	echo unfinished index
else
	if [ -e "$GIT_DIR/index" ]; then cp "$GIT_DIR/index" "$copy"; fi
	if tree=$(export GIT_INDEX_FILE="$copy"; git write-tree); then echo "index $tree"; else echo unfinished index; fi
fi
rm -f "$copy"
echo pack
{
	git rev-parse -q --verify HEAD || :
	git for-each-ref --format='%(objectname)' refs/heads refs/tags
	for id in $stashes $tree; do echo "$id"; done
	for id in ` + strings.Join(f.borrowed, " ") + `; do echo "$id"; done |
		git cat-file --batch-check='^%(objectname)' | while read -r id missing; do [ -n "$missing" ] || echo "$id"; done
} | git pack-objects -q --revs --local --stdout --window=0 --depth=0 --no-reuse-delta
`
}

// export is the part of a stream before its pack.
type export struct {
	state state
	// unfinished says why HEAD and the index are in no state to come over.
	unfinished string
	destroyed  bool
	// skipped counts the refs whose names are not taken.
	skipped int
}

func (r *Repo) readExport(stream *bufio.Reader) (*export, error) {
	e := &export{state: state{}}
	var stashes []string
	for size := 0; size < maxListBytes && len(e.state) < maxFiles && len(stashes) <= maxStashes; {
		raw, err := stream.ReadSlice('\n')
		if err != nil {
			return nil, fmt.Errorf("the list of refs is cut short or has an overlong line: %w", err)
		}
		line, first := string(raw[:len(raw)-1]), size == 0
		size += len(raw)
		word, rest, _ := strings.Cut(line, " ")
		id, text, _ := strings.Cut(rest, " ")
		switch {
		case first != (line == streamHeader):
			return nil, errors.New("the stream is not an export")
		case first:
		case line == "destroyed":
			return &export{destroyed: true}, nil
		case word == "head" && r.validValue(rest):
			e.state[headRef] = rest
		case word == "index" && r.validID(rest):
			e.state[indexRef] = rest
		case word == "stash" && r.validID(id):
			stashes = append(stashes, stashEntry(id, text))
		case word == "ref" && r.validID(id):
			e.addRef(id, text)
		case line == "unfinished index":
			if e.unfinished == "" {
				e.unfinished = "the sandbox's index has conflicts or is damaged"
			}
		case word == "unfinished" && slices.ContainsFunc(operations(), func(o [2]string) bool { return o[1] == rest }):
			e.unfinished = "a " + rest + " is unfinished in the sandbox"
		case line == "pack" && e.state[headRef] != "" && (e.state[indexRef] != "" || e.unfinished != ""):
			slices.Reverse(stashes)
			e.state[stashRef] = strings.Join(stashes, "")
			return e, nil
		default:
			return nil, fmt.Errorf("the list of refs has the bad line %.80q", line)
		}
	}
	return nil, errors.New("the list of refs is too long")
}

func (e *export) addRef(id, text string) {
	switch ref, target, _ := strings.Cut(text, " "); {
	case !carried(ref):
		e.skipped++
	case target != "":
		// Being listed keeps it from counting as deleted. Symbolic refs do not come over.
		e.state[ref] = symbolic
	default:
		e.state[ref] = id
	}
}
