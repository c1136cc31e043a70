// Package gitsync lets commands use git while the real git directory stays read-only.
//
// Repo.Export makes a Dir: a git directory that containers may write, and that reads the real objects as an alternate.
// Later, a container runs Dir.PackScript, which prints a list of refs and a pack. Dir.Import checks that stream, adds
// the objects to the real repository, and moves the refs that the user has not touched meanwhile. Each change is a
// Move, and Repo.PrepareUndo reverses those. Commits that no ref moves to are kept below refs/nestbox/.
//
// Once a container could write a Dir, the host runs no git on it, follows no link in it, and opens nothing in it that
// could block.
package gitsync

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// objectsTarget is where a container sees the real objects.
const objectsTarget = "/.nestbox/git/objects"

// Repo is the real repository at a workspace's root.
type Repo struct {
	root string
	// gitDir holds HEAD and the index, and common the refs and objects. They differ in a linked worktree.
	gitDir, common string
	// alternate is the path of the real objects in an exported directory's alternates file.
	alternate  string
	program    string
	config     config
	user       *userSettings
	hasModules bool
	// owner owns the real directory, and sandboxUser the exported ones.
	owner, sandboxUser account
}

type account struct{ uid, gid int }

// other reports whether nestbox, as root, acts for someone else.
func (a account) other() bool { return os.Geteuid() == 0 && a != account{0, os.Getegid()} }

// Open returns the repository at the workspace's root, or nil if w.Git lists none. An error gives the reason
// why git has to stay read-only. Open starts no process.
func Open(w *locate.Workspace) (*Repo, error) {
	r := &Repo{root: w.Root, alternate: objectsTarget, sandboxUser: account{w.UID, w.GID}, user: &userSettings{}}
	if found, err := r.locate(w); !found {
		return nil, err
	}
	for _, check := range []func() error{r.checkOwner, r.readConfig, r.checkStore, r.findProgram} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	if exists(r.gitDir, bisectFile) {
		return nil, errors.New("a bisection is under way; end it with `git bisect reset`")
	}
	return r, nil
}

// Replaces returns the entries of the workspace's Git list whose mounts a Dir's mounts replace.
func (r *Repo) Replaces() []string { return []string{r.common} }

// Env returns the environment variables that commands need. With them, `git status` leaves the index alone.
func Env() []string { return []string{"GIT_OPTIONAL_LOCKS=0"} }

func (r *Repo) locate(w *locate.Workspace) (bool, error) {
	dotGit := filepath.Join(w.Root, ".git")
	if !slices.Contains(w.Git, dotGit) {
		return false, nil
	}
	info, err := os.Lstat(dotGit)
	if err != nil {
		return false, err
	}
	r.gitDir, r.common = dotGit, dotGit
	if !info.IsDir() {
		r.gitDir = pointer(w.Root, ".git", "gitdir:")
		r.common = r.gitDir
	}
	if r.gitDir == "" || !exists(r.gitDir, "HEAD") {
		return false, nil
	}
	if exists(r.gitDir, "commondir") {
		r.common = pointer(r.gitDir, "commondir", "")
	}
	overlaps := locate.Within(r.gitDir, w.Root) || locate.Within(r.common, w.Root) || locate.Within(w.Root, r.gitDir)
	switch {
	case !slices.Contains(w.Git, r.common):
		return false, nil
	case info.IsDir() && r.common != dotGit, !info.IsDir() && overlaps:
		return false, errors.New("the git directory has an unusual place; " +
			"only a .git directory, a linked worktree and a submodule are supported")
	}
	r.hasModules = isDir(r.gitDir, "modules")
	return true, nil
}

// pointer resolves the path that a file holds after prefix, or returns "".
func pointer(dir, name, prefix string) string {
	data, _ := readFile(dir, name, maxSmallFile)
	path, found := strings.CutPrefix(string(data), prefix)
	if path = strings.TrimSpace(path); !found || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path, _ = locate.Resolve(path)
	return path
}

func (r *Repo) checkOwner() error {
	info, err := os.Lstat(r.common)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if me := os.Geteuid(); !ok || me != 0 && (int(stat.Uid) != me || r.sandboxUser.uid != me) {
		return errors.New("the repository belongs to another user; run nestbox as that user")
	}
	r.owner = account{int(stat.Uid), int(stat.Gid)}
	return nil
}

func (r *Repo) checkStore() error {
	// The engine would follow a link, and mount whatever it names.
	if !isDir(r.common, "objects") {
		return errors.New("the repository's objects are not in a plain directory")
	}
	alternates, err := readFile(r.common, "objects/info/alternates", maxSmallFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for line := range strings.Lines(string(alternates)) {
		if !strings.ContainsAny(line[:1], "/#\n") {
			return errors.New("the repository borrows objects by a relative path; " +
				"make the path in objects/info/alternates absolute")
		}
	}
	return nil
}

func (r *Repo) findProgram() error {
	path, err := exec.LookPath("git")
	if err == nil {
		r.program, err = locate.Resolve(path)
	}
	if err != nil {
		return errors.New("git is not installed on the host; install it")
	}
	if locate.Within(r.program, r.root) {
		return fmt.Errorf("commands could replace %s; take its directory off PATH", r.program)
	}
	return nil
}

// bisectFile exists during a bisection, which is the one operation that is not carried either way.
const bisectFile = "BISECT_START"

// usedElsewhere returns the branches that other worktrees have checked out, or are rebasing or bisecting.
func (g *session) usedElsewhere() (map[string]bool, error) {
	r := g.Repo
	entries, err := os.ReadDir(filepath.Join(r.common, "worktrees"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var dirs []string
	if !r.config.bare {
		dirs = append(dirs, r.common)
	}
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(r.common, "worktrees", entry.Name()))
	}
	used := map[string]bool{}
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return dir == r.gitDir }) {
		for _, name := range []string{"HEAD", "rebase-merge/head-name", "rebase-apply/head-name", bisectFile} {
			data, _ := readFile(dir, name, maxSmallFile)
			ref := strings.TrimPrefix(strings.TrimSpace(string(data)), symbolic)
			used[branches+strings.TrimPrefix(ref, branches)] = true
		}
		if r.config.reftable && exists(dir, "reftable") {
			branch, err := g.with("GIT_DIR="+dir).run("", "branch", "--show-current")
			if err != nil {
				return nil, err
			}
			used[branches+branch] = true
		}
	}
	return used, nil
}
