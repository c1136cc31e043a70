package gitsync

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
	"github.com/nestbox/nestbox/internal/workspace/gitfilter"
	"github.com/nestbox/nestbox/internal/workspace/gitsettings"
)

// The copies of the user's global files in an exported directory.
const (
	ignoreCopy     = "info/global-ignore"
	attributesCopy = "info/global-attributes"
)

const unsignedNote = "you sign your commits, and those from the sandbox are unsigned, " +
	"since it has none of your keys; to sign them, run `git rebase --force-rebase BASE`"

// SettingsOptions control LoadSettings.
type SettingsOptions struct {
	// Env, Writable and Secret are as in gitsettings.Options.
	Env      []string
	Writable []string
	Secret   func(path string) bool
	// Filter is the shell command that runs gitfilter.Main in a container.
	Filter string
	// Remote is set if containers get the mounts of Dir.Remote.
	Remote bool
	// Loaded, if set, is what ReadSettings has returned.
	Loaded *gitsettings.Settings
}

// userSettings is the user's setup of git, as all exported directories share it. The zero value carries nothing.
type userSettings struct {
	gitsettings.Settings
	options SettingsOptions
	// mountPoint is where containers see an exported directory.
	mountPoint string
	// showsLFS is set if containers see the real LFS objects. The mounts of a run cannot change, so they do not if the
	// first object appears later.
	showsLFS bool
	// hasLFSObjects is not set in a clone that has downloaded none, and so has pointers for files.
	hasLFSObjects bool
	saidUnsigned  atomic.Bool
}

// ReadSettings is the part of LoadSettings that takes time, since it runs git.
func (r *Repo) ReadSettings(ctx context.Context, o SettingsOptions) (*gitsettings.Settings, error) {
	return gitsettings.Load(ctx, gitsettings.Options{
		Git: r.program, Env: o.Env, Root: r.root, GitDir: r.gitDir, Common: r.common,
		Writable: o.Writable, Secret: o.Secret,
	})
}

// LoadSettings makes Export carry the user's settings, hooks and filters. The warnings say what it leaves out.
func (r *Repo) LoadSettings(ctx context.Context, o SettingsOptions) (warnings []string, err error) {
	settings := o.Loaded
	if settings == nil {
		if settings, err = r.ReadSettings(ctx, o); err != nil {
			return nil, err
		}
	}
	r.user = &userSettings{Settings: *settings, options: o, mountPoint: r.gitDir}
	if o.Remote {
		r.user.mountPoint = filepath.Join(r.root, ".git")
	}
	if settings.LFS != nil {
		// This fails for a link, through which the engine would mount any directory.
		first, err := safefs.ListBelow(settings.LFS.Store, "objects", 1)
		r.user.showsLFS, r.user.hasLFSObjects = err == nil, len(first) > 0
	}
	return settings.Warnings, nil
}

// config returns the user's part of an exported directory's configuration.
func (u *userSettings) config() string {
	var text strings.Builder
	text.WriteString(u.Config)
	set := func(section, subsection, key, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%s\n\t%s = %s\n", gitconfig.Header(section, subsection), key, gitconfig.Quote(value))
		}
	}
	set("core", "", "excludesfile", u.pathOf(u.Ignore, ignoreCopy))
	set("core", "", "attributesfile", u.pathOf(u.Attributes, attributesCopy))
	set("core", "", "hookspath", u.HooksPath)
	driver := func(name string, args ...string) {
		// The filter looks at its parent, which has to be git and not a shell.
		command := "exec " + u.options.Filter
		for _, arg := range slices.DeleteFunc(args, func(arg string) bool { return arg == "" }) {
			command += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		set("filter", name, "process", command)
		set("filter", name, "required", "true")
	}
	if lfs := u.LFS; lfs != nil {
		driver("lfs", gitfilter.LFS, onlyIf(lfs.SkipSmudge, gitfilter.SkipSmudge),
			onlyIf(lfs.AllowMissing || !u.hasLFSObjects, gitfilter.AllowMissing))
		// Git prefers the process. An image's git-lfs checks out nothing unless these are set.
		set("filter", "lfs", "clean", "git-lfs clean -- %f")
		set("filter", "lfs", "smudge", "git-lfs smudge -- %f")
	}
	for _, f := range u.Filters {
		driver(f.Name, gitfilter.Unavailable, f.Name,
			onlyIf(f.Cleans, gitfilter.Clean), onlyIf(f.Smudges, gitfilter.Smudge))
	}
	return text.String()
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// pathOf returns where containers find a file, or "" if there is none.
func (u *userSettings) pathOf(file gitsettings.File, copied string) string {
	if file.Data != nil {
		return path.Join(u.mountPoint, copied)
	}
	return file.Path
}

// writeUserFiles adds what the user's part of the configuration needs. index is the one that is exported.
func (r *Repo) writeUserFiles(w *writer, index content) {
	u := r.user
	for name, file := range map[string]gitsettings.File{ignoreCopy: u.Ignore, attributesCopy: u.Attributes} {
		if file.Data != nil {
			w.file(name, content{data: file.Data})
		}
	}
	w.mkdir("hooks")
	for _, hook := range u.Hooks {
		if hook.Link == "" {
			w.file("hooks/"+hook.Name, content{data: hook.Data, executable: hook.Executable})
		}
	}
	u.linkHooks(w)
	if u.LFS != nil && !u.showsLFS {
		copyLFSObjects(w, u.LFS.Store, "")
	}
	if len(u.Filters) > 0 && index.data != nil && w.err == nil {
		// What is not known makes git refuse more, which is better than a read-only git.
		_ = r.writeKnown(w, index)
	}
}

// linkHooks adds the hooks that are links, unless a command has put a file in their place.
func (u *userSettings) linkHooks(w *writer) {
	for _, hook := range u.Hooks {
		if hook.Link != "" {
			w.link("hooks/"+hook.Name, hook.Link)
		}
	}
}

// noteUnsigned returns a note the first time that the moves bring new commits to a user who signs.
func (g *session) noteUnsigned(moves []Move) ([]string, error) {
	if !g.user.Signs || g.user.saidUnsigned.Load() {
		return nil, nil
	}
	// Git does not sign a stash.
	moves = slices.DeleteFunc(slices.Clone(moves), func(m Move) bool { return m.Ref == stashRef })
	commits, err := g.listNew(moves, "--max-count=1")
	if commits == "" || g.user.saidUnsigned.Swap(true) {
		return nil, err
	}
	return []string{unsignedNote}, nil
}

// listNew runs rev-list on what the moves lead to, and the user's own refs do not.
func (g *session) listNew(moves []Move, options ...string) (string, error) {
	var ids []string
	for _, m := range moves {
		for _, k := range gained(m) {
			ids = append(ids, k.id)
		}
	}
	if len(ids) == 0 {
		return "", nil
	}
	return g.run(lines(ids), slices.Concat([]string{"rev-list"}, options,
		[]string{"--ignore-missing", "--stdin", "--not", "HEAD", "--branches", "--tags", "--remotes"})...)
}

// beforeMoves runs once the pack is in the repository. It sets o.KeepOnly if no ref may move.
func (d *Dir) beforeMoves(g *session, wanted []Move, o *ImportOptions) ([]string, error) {
	if err := d.importLFS(g.ctx, o.MaxBytes); err != nil {
		return nil, err
	}
	lacking, err := d.lackingLFSObject(g, wanted)
	if err != nil {
		return nil, err
	}
	notes, err := g.noteUnsigned(wanted)
	if lacking != "" {
		o.KeepOnly = true
		notes = append(notes, fmt.Sprintf("no ref was moved: the LFS object of %.200q is missing or damaged in the "+
			"sandbox; add that file again, and commit it", lacking))
	}
	return notes, err
}
