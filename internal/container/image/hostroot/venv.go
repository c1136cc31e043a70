package hostroot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The search for virtual environments is part of every start, so it is shallow, and has a limit.
const (
	maxVenvProbes = 300
	maxDirEntries = 500
)

var (
	brewPrefixes = []string{"$HOMEBREW_PREFIX", "/home/linuxbrew/.linuxbrew", "~/.linuxbrew"}
	condaRoots   = []string{
		"$CONDA_PREFIX", "$MAMBA_ROOT_PREFIX", "~/.conda", "~/miniconda3", "~/miniconda", "~/anaconda3", "~/miniforge3",
		"~/mambaforge", "~/micromamba", "~/.local/share/mamba", "~/.pixi/envs", "/opt/conda",
	}
)

// findVenvs returns the workspace's virtual environments, relative to it: those of any name at its top, those named
// .venv or venv up to two levels further down or around the current directory, and those of tox and nox.
func (d *detector) findVenvs() []string {
	if d.realWorkspace == "" {
		return nil
	}
	candidates := []string{".venv", "venv"}
	addProject := func(dir string) { candidates = append(candidates, dir+"/.venv", dir+"/venv") }
	if cwd, ok := d.resolve(currentDir()); ok {
		for rel, _ := below(d.realWorkspace, cwd.path); rel != "" && rel != "."; rel = filepath.Dir(rel) {
			addProject(rel)
		}
	}
	top := d.subdirs(".")
	candidates = slices.Concat(candidates, top, d.subdirs(".tox"), d.subdirs(".nox"), d.subdirs(".direnv"))
	top = slices.DeleteFunc(top, func(dir string) bool { return dir[0] == '.' || dir == "node_modules" })
	for _, dir := range top {
		addProject(dir)
	}
	for _, dir := range top {
		if len(candidates) < maxVenvProbes {
			for _, inner := range d.subdirs(dir) {
				addProject(inner)
			}
		}
	}
	found := slices.DeleteFunc(candidates[:min(len(candidates), maxVenvProbes)], func(dir string) bool {
		_, err := os.Lstat(filepath.Join(d.realWorkspace, dir, "pyvenv.cfg"))
		return err != nil
	})
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func currentDir() string {
	dir, _ := os.Getwd()
	return dir
}

// subdirs lists the directories in one of the workspace's.
func (d *detector) subdirs(dir string) []string {
	file, err := openBelow(d.realWorkspace, dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(maxDirEntries)
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	slices.Sort(dirs)
	return dirs
}

// interpretersOf returns the paths outside the workspace by which a virtual environment in it names its Python.
func (d *detector) interpretersOf(venv string) []string {
	settings := d.readWorkspace(venv + "/pyvenv.cfg")
	if settings == "" {
		return nil
	}
	path := filepath.Join(d.realWorkspace, venv, "bin/python")
	for range maxLinks {
		if target, ok := readLink(path); ok && within(d.realWorkspace, path) {
			path = target
		}
	}
	home := setting(settings, "", "home")
	paths := []string{path, filepath.Join(home, "python"), filepath.Join(home, "python3")}
	return slices.DeleteFunc(paths, func(path string) bool {
		p, ok := d.resolve(path)
		name := filepath.Base(path)
		return !ok || p.tainted || !strings.Contains(name, "py")
	})
}

// bindVenvInterpreters mounts the Pythons that the workspace's virtual environments were made from, which need not be
// the one on the PATH. The workspace names them, so each must lie where a known manager or the user has put one.
func (d *detector) bindVenvInterpreters() {
	venvs := d.findVenvs()
	for _, venv := range venvs[:min(len(venvs), maxChoices)] {
		for _, path := range d.interpretersOf(venv) {
			// uv links its Pythons into this directory.
			if target, ok := readLink(path); ok && filepath.Dir(path) == filepath.Join(d.home, ".local/bin") {
				if d.bindKnownPython(target) || d.inSystem(target) {
					d.addLink(path, target)
				}
			} else {
				d.bindKnownPython(path)
			}
		}
	}
}

func (d *detector) bindKnownPython(path string) bool {
	if d.inSystem(path) {
		return false
	}
	for _, m := range d.managers {
		if within(m.versions, path) || within(m.realVersions, path) {
			return m.python && d.bindVersionOf(path)
		}
	}
	in, packaged := d.packagedInstall(path)
	prefix := filepath.Dir(filepath.Dir(path))
	switch {
	case packaged && in.parts == condaParts && d.isCondaEnv(in.root):
	case packaged && in.parts == brewParts && slices.Contains(d.expandRoots(brewPrefixes), in.root):
	case !packaged && hasStandardLibrary(prefix) && d.isPythonPrefix(prefix):
		in = install{root: prefix, parts: "bin lib include"}
	default:
		return false
	}
	d.bindInstall(in)
	return true
}

func (d *detector) isCondaEnv(dir string) bool {
	registered := strings.Split(d.readHost(filepath.Join(d.home, ".conda/environments.txt")), "\n")
	return slices.Contains(registered, dir) || d.reallyWithin(d.expandRoots(condaRoots), dir)
}

// isPythonPrefix reports a place where the user would have built or unpacked a Python. An application in /opt that
// brings its own is none, and neither is ~/.local: their other files lie in the same directories.
func (d *detector) isPythonPrefix(dir string) bool {
	if slices.Contains(filepath.SplitList(os.Getenv("PATH")), filepath.Join(dir, "bin")) {
		return !d.holdsHome(dir) && dir != filepath.Join(d.home, ".local")
	}
	opt := filepath.Join(d.root, "opt")
	rel, _ := below(opt, dir)
	name, _, _ := strings.Cut(strings.ToLower(rel), "/")
	isPython := slices.Contains([]string{"py", "python", "cpython", "pypy"}, strings.TrimRight(name, "0123456789.-_v"))
	return isPython && d.reallyWithin([]string{opt}, dir)
}

// reallyWithin reports whether path lies in one of dirs, both as it is spelled and with its links followed.
func (d *detector) reallyWithin(dirs []string, path string) bool {
	p, _ := d.resolve(path)
	return slices.ContainsFunc(dirs, func(dir string) bool {
		resolved, _ := d.resolve(dir)
		return (within(dir, path) || within(resolved.path, path)) && within(resolved.path, p.path)
	})
}

func hasStandardLibrary(prefix string) bool {
	entries, _ := os.ReadDir(filepath.Join(prefix, "lib"))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		_, err := os.Stat(filepath.Join(prefix, "lib", entry.Name(), "os.py"))
		return err == nil
	})
}

// bindActiveVenv mounts the virtual environment that the user has activated outside the workspace, where Poetry and
// Pipenv keep theirs. Without it commands would silently run another Python.
func (d *detector) bindActiveVenv() {
	if venv := filepath.Clean(os.Getenv("VIRTUAL_ENV")); d.exists(filepath.Join(venv, "pyvenv.cfg")) {
		d.bindInstall(install{root: venv, parts: venvParts})
	}
}
