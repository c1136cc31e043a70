package gitsync

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	streamHeader        = "nestbox-git 1"
	maxBoundaryCommits  = 256
	maxOperationObjects = 1000
	maxListBytes        = 64 << 20
	maxStashes          = 10_000
)

// boundaryCommits picks the commits of HEAD and of some branches. They only shorten the walk: the pack leaves out every
// object of the real repository anyway.
func boundaryCommits(s state) []string {
	ids := objects(s.commit())
	for ref, value := range s {
		if strings.HasPrefix(ref, branches) && len(ids) < maxBoundaryCommits {
			ids = append(ids, objects(value)...)
		}
	}
	return ids
}

// PackScript returns a POSIX sh script that prints what Import reads. It runs in the workspace's root, with
// Mounts as they are: it writes the index's trees to the directory, but nothing to the workspace or /tmp.
func (d *Dir) PackScript() string { return d.packScript(d.repo.gitDir) }

func (d *Dir) packScript(gitDir string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var missingOK, allowMissing string
	if d.repo.config.partial {
		missingOK, allowMissing = " --missing-ok", " --missing=allow-any"
	}
	var findStagedOnly string
	if d.forked {
		findStagedOnly = stagedOnlyScript
	}
	return `set -eu
unset GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE
GIT_DIR='` + strings.ReplaceAll(gitDir, "'", `'\''`) + `'
export GIT_DIR GIT_WORK_TREE="$PWD" GIT_NO_REPLACE_OBJECTS=1 GIT_CONFIG_GLOBAL=/dev/null LC_ALL=C
export GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=
command -v git >/dev/null || { echo 'the image has no git' >&2; exit 127; }
git() {
	command git -c core.hooksPath=/dev/null -c core.fsmonitor= -c log.showSignature=false -c core.quotePath=true "$@"
}
each() { [ -z "$1" ] || printf '%s\n' "$1"; }
present() {
	git cat-file --batch-check="$1%(objectname)" | while read -r id missing; do [ -n "$missing" ] || echo "$id"; done
}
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
if [ -e "$GIT_DIR/` + bisectFile + `" ]; then echo unfinished bisection; fi
copy=$GIT_DIR/nestbox-index
rm -f "$copy" "$copy.lock"
tree= conflicts=
if [ ! -e "$GIT_DIR/index" ] && git rev-parse -q --verify HEAD >/dev/null; then
	echo unfinished index
else
	if [ -e "$GIT_DIR/index" ]; then cp "$GIT_DIR/index" "$copy"; fi
	if conflicts=$(git ls-files --unmerged) && tree=$(
		export GIT_INDEX_FILE="$copy"
		if [ -n "$conflicts" ]; then
			each "$conflicts" | while IFS= read -r entry; do each "0 ${entry#* }"; done | git update-index --index-info
		fi
		git write-tree` + missingOK + `
	); then
		echo "index $tree"` + findStagedOnly + `
		each "$conflicts" | while IFS= read -r entry; do each "conflict $entry"; done
	else
		echo unfinished index
	fi
fi
rm -f "$copy"
echo pack
{
	git rev-parse -q --verify HEAD || :
	git for-each-ref --format='%(objectname)' refs/heads refs/tags
	for id in $stashes $tree; do echo "$id"; done
	{
		each "$conflicts" | while read -r mode id rest; do [ "$mode" = ` + submoduleMode + ` ] || echo "$id"; done
		for id in ` + strings.Join(d.operationObjects(), " ") + `; do echo "$id"; done
	} | present ''
	for id in ` + strings.Join(d.boundary, " ") + `; do echo "$id"; done | present ^
} | git pack-objects -q --revs --local --stdout --window=0 --depth=0 --no-reuse-delta` + allowMissing + `
`
}

// stagedOnlyScript says whether a command has staged some content that neither HEAD nor its file has. What the user had
// staged is not among the directory's own objects.
const stagedOnlyScript = `
		if [ "$tree" != "$(git rev-parse -q --verify 'HEAD^{tree}')" ]; then
			GIT_INDEX_FILE="$copy" git status --porcelain=v2 -uno --no-renames --ignore-submodules |
				while read -r _ change _ _ _ _ _ id _; do
					case $change in [AMT][MTD])
						if [ -e "$GIT_DIR/objects/${id%"${id#??}"}/${id#??}" ]; then echo staged only; break; fi
					esac
				done
		fi`

// operationObjects returns objects that the directory's operation names, and that no ref may lead to. The commits of
// a long list of steps need not all be there, since they are the ancestors of one that is.
func (d *Dir) operationObjects() []string {
	// An operation that cannot be read is not handed back.
	op, _ := d.repo.readOperation(d.path)
	ids := slices.Concat(d.autostashes(), op.needed(), op.planned())
	return ids[:min(len(ids), maxOperationObjects)]
}

// manifest is the part of a stream before its pack.
type manifest struct {
	state state
	// unfinished says why HEAD and the index cannot be imported.
	unfinished string
	destroyed  bool
	// stagedOnly says that a fork's index has the only copy of some content.
	stagedOnly bool
	// skipped counts the refs whose names cannot be imported.
	skipped int
}

func (r *Repo) readManifest(stream *bufio.Reader) (*manifest, error) {
	m := &manifest{state: state{}}
	var stashes []string
	var conflicts strings.Builder
	for size := 0; size < maxListBytes && len(m.state) < maxFiles && len(stashes) <= maxStashes; {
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
			return nil, errors.New("the stream does not come from the pack script")
		case first:
		case line == "destroyed":
			return &manifest{destroyed: true}, nil
		case word == "head" && r.validValue(rest):
			m.state[headRef] = rest
		case word == "index" && r.validID(rest):
			m.state[indexRef] = rest
		case line == "staged only":
			m.stagedOnly = true
		case word == "stash" && r.validID(id):
			stashes = append(stashes, stashEntry(id, text))
		case word == "ref" && r.validID(id):
			m.addRef(id, text)
		case line == "unfinished index":
			m.unfinished = cmp.Or(m.unfinished, "the sandbox's index is damaged")
		case line == "unfinished bisection":
			m.unfinished = "a bisection is unfinished in the sandbox"
		case word == "conflict":
			conflicts.WriteString(rest + "\n")
		case line == "pack" && m.state[headRef] != "" && (m.state[indexRef] != "" || m.unfinished != ""):
			slices.Reverse(stashes)
			m.state[stashRef] = strings.Join(stashes, "")
			if value := conflicts.String(); len(value) <= maxOperation && r.validConflicts(value) {
				m.state[conflictsRef] = value
			} else {
				m.unfinished = cmp.Or(m.unfinished, "the sandbox's index has too many conflicts, or a malformed one")
			}
			return m, nil
		default:
			return nil, fmt.Errorf("the list of refs has the bad line %.80q", line)
		}
	}
	return nil, errors.New("the list of refs is too long")
}

func (m *manifest) addRef(id, text string) {
	switch ref, target, _ := strings.Cut(text, " "); {
	case !importable(ref):
		m.skipped++
	case target != "":
		// Being listed keeps it from counting as deleted. Symbolic refs are not imported.
		m.state[ref] = symbolic
	default:
		m.state[ref] = id
	}
}
