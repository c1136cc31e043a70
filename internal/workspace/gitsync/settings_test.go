package gitsync

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/gitfilter"
)

// TestMain lets the test binary stand in for the guest's filter.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "__filter" {
		os.Exit(m.Run())
	}
	if err := gitfilter.Main(os.Args[2:], os.Stdin, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// loadSettings takes the user's global settings from $TOP/user-gitconfig, which the agent's git does not read.
func (f *fixture) loadSettings() {
	self, err := os.Executable()
	must(f.T, err)
	f.warnings, err = f.repo.LoadSettings(f.Context(), SettingsOptions{
		Env:    []string{"HOME=" + f.top, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + f.top + "/user-gitconfig"},
		Secret: func(path string) bool { return filepath.Base(path) == "masked.enc" },
		// The race detector would wait a second at each exit.
		Filter: "env GORACE=atexit_sleep_ms=0 '" + self + "' __filter",
	})
	must(f.T, err)
	f.repo.user.mountPoint = filepath.Join(f.top, "exported")
}

func (f *fixture) fork() {
	f.Helper()
	var err error
	f.dir, err = f.dir.Fork(filepath.Join(f.top, "fork"))
	must(f.T, err)
}

// refused runs a command of the agent's that has to fail, and to say why.
func (f *fixture) refused(command, why string) {
	f.Helper()
	output := f.agent("if { " + command + "; } 2>&1; then echo it worked; fi")
	if !strings.Contains(output, why) || strings.Contains(output, "it worked") {
		f.Errorf("%s printed %q, want a failure with %q", command, output, why)
	}
}

func TestGlobalIgnoreAndAttributesApply(t *testing.T) {
	f := exported(t, `repo ws; mkdir -p .config/git; printf '*.swp\n*.bak\n' >.config/git/ignore
		printf '*.txt text\n*.raw text\n' >attrs; git config -f user-gitconfig core.attributesFile '~/attrs'
		cd ws; echo '!keep.bak' >.gitignore; echo '*.raw -text' >.gitattributes`)
	f.agent(`touch a.swp a.bak keep.bak; printf 'a\r\n' | tee a.txt >a.raw; git add -A; git commit -qm all`)
	f.importWork()
	f.same(f.user(`git ls-files '*.swp' '*.bak'; git show HEAD:a.txt HEAD:a.raw`), "keep.bak\na\na\r\n")
}

func TestHooksRunOnlyInTheSandbox(t *testing.T) {
	const hook = `hook() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }
		repo ws; cd ws; log='echo "${0##*/}" >>"$TOP/ran"'` + "\n"
	for name, setup := range map[string]string{
		"default":         `hook .git/hooks/pre-commit '. "${0%/*}/lib/log"'; hook .git/hooks/lib/log "$log"`,
		"link":            `hook scripts/any "$log"; ln -s ../../scripts/any .git/hooks/pre-commit`,
		"linked dir":      `hook githooks/pre-commit "$log"; rm -r .git/hooks; ln -s ../githooks .git/hooks`,
		"husky":           `hook .husky/_/pre-commit "$log"; git config core.hooksPath .husky/_`,
		"relative to git": `hook .git/mine/pre-commit "$log"; git config core.hooksPath .git/mine`,
		"global":          `hook ../h/pre-commit "$log"; git config -f ../user-gitconfig core.hooksPath '~/h'`,
		"worktree": `hook ./any "$log"; ln -s ../../any .git/hooks/pre-commit
			cd ..; mv ws main; git -C main worktree add -q ../ws`,
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, hook+setup)
			f.agent("commit three")
			f.importWork()
			f.fork()
			f.agent("commit four")
			f.same(f.user(`cat "$TOP/ran"`), "pre-commit\npre-commit\n")
		})
	}
	t.Run("import", func(t *testing.T) {
		f := exported(t, hook+`for name in post-index-change reference-transaction; do
			hook .git/hooks/$name "$log"; done`)
		f.agent(`commit three; grep -q post-index "$TOP/ran"; grep -q reference "$TOP/ran"; : >"$TOP/ran"`)
		f.importWork()
		f.same(f.user(`cat "$TOP/ran"; git log -1 --format=%s`), "three\n")
	})
}

// Older versions of git run no such hook, so this also checks the setting that newer ones obey.
func TestConfiguredHooksAreOffOnTheHost(t *testing.T) {
	f := exported(t, "repo ws; git -C ws config include.path ../shared")
	f.agent(`commit three; set -- config -f shared; git "$@" hook.a=b.event reference-transaction
		git "$@" hook.a=b.command "touch $TOP/ran"; git "$@" hook.a=b.enabled true`)
	f.importWork()
	g, err := f.repo.session(f.Context())
	must(t, err)
	defer g.close()
	enabled, err := g.run("", "config", "hook.a=b.enabled")
	if enabled != "false" || exists(f.top, "ran") {
		t.Errorf("got %q, %v", enabled, err)
	}
}

func TestUnsignedCommitsAreNamedOnce(t *testing.T) {
	f := exported(t, "repo ws; git config -f user-gitconfig commit.gpgSign true")
	f.agent("git branch old HEAD^; echo more >>one; git stash -q")
	f.importWork()
	f.agent("commit three")
	f.importWork("unsigned")
	f.agent("commit four")
	f.importWork()
}

// rot13 has a filter that is not required, with which git would store a file as it is if the filter failed.
const rot13 = `repo ws; cd ws; echo '*.enc filter=crypt' >.gitattributes
	git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'
	echo old >a.enc; git add .; git commit -qm old; git tag old
	echo plain | tee a.enc 'b c.enc' >masked.enc; touch -d 2000-01-01 masked.enc; git add .; git commit -qm plain
`

// Git reads a file whose stat data matches only if the entry is racy, which means no older than the index. The test
// sets those times, so that the clock does not choose which commands start the filter.
func TestFilterThatCannotRunIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ index, edit string }{
		"racy":    {index: "2001-01-01", edit: "2001-01-01"},
		"settled": {index: "2002-01-01", edit: "2003-01-01"},
	} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, rot13+`git config core.trustCtime false; touch -d 2001-01-01 a.enc 'b c.enc'
				git update-index --refresh; touch -d `+c.index+" .git/index")
			f.agent("echo PLAIN >a.enc; touch -d " + c.edit + " a.enc")
			f.refusesChangedFile()
		})
	}
}

func (f *fixture) refusesChangedFile() {
	const why = `the filter "crypt" is a program of the host`
	f.refused("echo new >new.enc; git add new.enc", why)
	f.refused("git commit -qam raw", why)
	f.refused("git commit -qm raw a.enc", why)
	f.refused("git stash", why)
	f.refused("git diff", why)
	f.same(f.agent("git status -s a.enc; commit three; git diff --name-only"), " M a.enc\na.enc\n")
	f.refused("git checkout old -- a.enc", why)
	f.refused("rm masked.enc; git checkout masked.enc", why)
	f.same(f.agent("git checkout -q HEAD a.enc; cat a.enc"), "plain\n")
	f.importWork()
	f.same(f.user("git log -1 --format=%s; git cat-file blob HEAD:a.enc"), "three\ncynva\n")
}

// In a copy of the workspace no file has the stat data that the index remembers.
func TestUnchangedFilteredFilesStayAsTheyAre(t *testing.T) {
	f := exported(t, rot13+"git rm -q masked.enc; git commit -qm less")
	f.fork()
	f.same(f.agent(`touch -d 2001-01-01 *.enc; git status -s; git diff; echo more >>one; git add -A
		git commit -qam more; git show --name-only --format=; git reset -q --hard; cat *.enc`), "one\nplain\nplain\n")
}

func TestFilteredFilesAreRecordedWithinABudget(t *testing.T) {
	// The filter is defined last, so that it does not run for each file.
	f := exported(t, fmt.Sprintf(`repo ws; cd ws; echo '*.enc filter=crypt' >.gitattributes
		dd if=/dev/null of=0.enc bs=1 seek=%d; seq -f %%g.enc 1000 %d | xargs touch; echo plain | tee 1.enc >last.enc
		touch -d 2000-01-01 *.enc; git add .; git config filter.crypt.clean 'tr a-z n-za-m'`,
		maxKnownBytes+1, 1000+maxKnownFiles))
	known, err := os.ReadDir(filepath.Join(f.dir.path, filepath.Dir(gitfilter.KnownName(""))))
	if len(known) != maxKnownFiles || exists(f.dir.path, gitfilter.KnownName("0.enc")) {
		t.Errorf("%d files are recorded, or the large one is: %v", len(known), err)
	}
	f.agent("touch 1.enc; git add 1.enc")
	f.refused("echo PLAIN >last.enc; git add last.enc", `"crypt"`)
}

func TestFilterThatOnlyCleans(t *testing.T) {
	f := exported(t, `repo ws; cd ws; echo '*.nb filter=strip' >.git/info/attributes
		git config filter.strip.clean 'grep -v output'; git config filter.strip.smudge cat
		commit first.nb; git tag old; printf 'code\noutput\n' >first.nb; git commit -qam run`)
	f.same(f.agent("git checkout -q old; touch first.nb; git add -A; git status -s; cat first.nb"), "first.nb\n")
	f.refused("echo output >>first.nb; git add first.nb", `"strip"`)
}

func TestMergeDrivers(t *testing.T) {
	// A text merge of the two branches would succeed.
	const branches = `repo ws; cd ws; seq 9 >"it's"; git add .; git commit -qm base; git checkout -qb side
		seq 10 >"it's"; git commit -qam side; git checkout -q main; seq 0 9 >"it's"; git commit -qam main` + "\n"
	const attribute = "echo 'it* merge=m' >.git/info/attributes; "
	for _, driver := range []string{"true", "/bin/true", "/usr/bin/true", "exit 0"} {
		t.Run(driver, func(t *testing.T) {
			f := exported(t, branches+attribute+"git config merge.m.driver '"+driver+"'")
			f.agent("git merge -q --no-edit side")
			f.importWork()
			f.same(f.user(`git show "HEAD:it's"; git rev-list --merges --count HEAD`), f.user("seq 0 9; echo 1"))
		})
	}
	for name, choice := range map[string]string{"attribute": attribute, "default": "git config merge.default m; "} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, branches+choice+"git config merge.m.driver 'cp %B %A'")
			f.refused("git merge --no-edit side", "it's: its merge driver is a program of the host")
			f.same(f.agent("git status -s; cat it*"), f.user(`echo "UU it's"; seq 0 9`))
		})
	}
}
