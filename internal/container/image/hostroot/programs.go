package hostroot

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// toolDirs are where installers put programs. They count even if the PATH lacks them, as it does outside a login shell.
var toolDirs = []string{
	"~/.local/bin", "~/bin", "$GOBIN", "$GOPATH/bin", "~/go/bin", "$CARGO_HOME/bin", "~/.cargo/bin", "~/.deno/bin",
	"~/.bun/bin", "~/.npm-global/bin", "$PNPM_HOME", "~/.local/share/pnpm", "~/.dotnet/tools", "~/.pixi/bin",
	"$CONDA_PREFIX/bin", "~/.nix-profile/bin", "/nix/var/nix/profiles/default/bin",
}

// programDirs returns the directories in which the user has programs, in the order in which they are searched.
func (d *detector) programDirs() []string {
	return slices.Concat(filepath.SplitList(os.Getenv("PATH")), d.knownToolDirs())
}

func (d *detector) knownToolDirs() []string {
	dirs := d.expandRoots(toolDirs)
	for _, prefix := range d.expandRoots(brewPrefixes) {
		dirs = append(dirs, filepath.Join(prefix, "bin"))
	}
	return dirs
}

// isToolDir tells a directory of programs from one that is on the PATH and holds other things too, such as a project.
// A version manager's own programs are useless without its directory, which is never mounted.
func (d *detector) isToolDir(dir string) bool {
	ofManager := func(m installation) bool { return within(m.root, dir) && !within(m.versions, dir) }
	known := func(other string) bool {
		p, _ := d.resolve(other)
		return p.path == dir
	}
	return !slices.ContainsFunc(d.managers, ofManager) &&
		(isBinDir(dir) || slices.ContainsFunc(d.knownToolDirs(), known))
}

// shareDir mounts a directory of programs, given by its real path, and what each of them needs.
func (d *detector) shareDir(dir string) {
	if d.done[dir] || !d.isToolDir(dir) {
		return
	}
	d.done[dir] = true
	inSystem := d.inSystem(dir)
	if !inSystem && isBinDir(dir) {
		in := d.installOf(filepath.Join(dir, "program"))
		d.bindInstall(in)
		if in.complete {
			return
		}
	}
	d.bind(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		// The system's own programs have all that they need, but a link among them may lead to /opt.
		if !inSystem || entry.Type() == fs.ModeSymlink {
			d.addProgram(filepath.Join(dir, entry.Name()))
		}
	}
}

// addProgram mounts what it takes to run the program at path: each link on the way to it, its install and its
// interpreter. The user must have chosen path, and not the workspace.
func (d *detector) addProgram(path string) {
	end, ok := d.resolve(path)
	if !ok || end.tainted || d.done[path] || d.inSystem(path) && d.inSystem(end.path) || !isProgram(end.path) {
		return
	}
	d.done[path] = true
	target, isLink := readLink(path)
	_, packaged := d.packagedInstall(path)
	switch {
	case d.inSystem(path), d.bindVersionOf(path):
	case packaged || !isLink:
		d.bindInstall(d.installOf(path))
	default:
		d.addLink(path, target)
	}
	if isLink {
		d.addProgram(target)
	} else if script, ok := strings.CutPrefix(firstLine(path), "#!"); ok {
		d.addInterpreter(strings.Fields(script))
	}
}

// addInterpreter takes the words of a script's #! line.
func (d *detector) addInterpreter(words []string) {
	if len(words) == 0 {
		return
	}
	d.addProgram(words[0])
	if name := words[len(words)-1]; filepath.Base(words[0]) == "env" && isPlainName(name) {
		d.addNamed(name)
	}
}

// addNamed mounts the user's program of that name, and puts it on the PATH. It returns the program's path.
func (d *detector) addNamed(name string) (string, bool) {
	for _, entry := range d.programDirs() {
		dir, ok := d.resolve(entry)
		path := filepath.Join(dir.path, name)
		if !ok || dir.tainted || !isProgram(path) || d.isShim(path) {
			continue
		}
		d.addProgram(path)
		d.addPrograms(dir.path)
		return path, true
	}
	return "", false
}

// isShim reports a program that only stands for one of a manager's versions.
func (d *detector) isShim(path string) bool {
	return slices.ContainsFunc(d.managers, func(m installation) bool {
		if m.proxy == "" {
			return within(m.root, path) && !within(m.versions, path)
		}
		program, _ := os.Stat(path)
		proxy, err := os.Stat(filepath.Join(filepath.Dir(path), m.proxy))
		return err == nil && os.SameFile(program, proxy)
	})
}

// addUserSite lets Python find what `pip install --user` has put in the user's home directory, which is not a
// container's.
func (d *detector) addUserSite() {
	lib := filepath.Join(d.home, ".local/lib")
	versions, _ := os.ReadDir(lib)
	for _, version := range versions {
		if site, ok := d.inside(filepath.Join(lib, version.Name(), "site-packages")); ok {
			name := filepath.Join(protocol.Home, ".local/lib", version.Name(), "site-packages/host.pth")
			d.files = append(d.files, File{Name: name[1:], Mode: 0o644, Data: []byte(site + "\n")})
		}
	}
}

// addLink repeats a link of the host, unless a mount shows it already.
func (d *detector) addLink(path, target string) {
	repeated := slices.ContainsFunc(d.files, func(f File) bool { return f.Name == path[1:] })
	if !withinAny(d.binds, path) && !repeated {
		d.files = append(d.files, File{Name: path[1:], Mode: fs.ModeSymlink | 0o777, Link: target})
	}
}

// inSystem reports a path that every container of the host image has.
func (d *detector) inSystem(path string) bool {
	rel, _ := below(d.root, path)
	first, _, _ := strings.Cut(rel, "/")
	return slices.Contains(systemDirs, first) || within("etc/alternatives", rel)
}

// readLink returns a link's target as an absolute path.
func readLink(path string) (string, bool) {
	target, err := os.Readlink(path)
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	return filepath.Clean(target), err == nil
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// The kernel reads no more of a script.
	var start [256]byte
	n, _ := file.Read(start[:])
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	return line
}
