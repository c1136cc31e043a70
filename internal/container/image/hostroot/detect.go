package hostroot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Layout is what a container needs besides Files to run the host's programs.
type Layout struct {
	// Binds are host directories to mount read-only at their own path: the system's,
	// then single versions of toolchains. None lies in another or in the workspace.
	Binds []string
	// Hide are directories under Binds to hide with an empty tmpfs, as they may hold
	// registry tokens.
	Hide []string
	// Env has PATH and the toolchains' home variables, as NAME=VALUE. Every path
	// in it is under Binds or in the workspace.
	Env []string
	// Files go into the image: the links that lead to programs under Binds, and to the workspace.
	Files []File
}

// maxBinds bounds the mounts, since each one adds to the start of every container.
const maxBinds = 200

// homeVariables are passed on when what they point at is mounted.
var homeVariables = []string{
	"JAVA_HOME", "GOROOT", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "ANT_HOME", "KOTLIN_HOME", "SCALA_HOME",
	"GROOVY_HOME", "DOTNET_ROOT",
}

// Detect works out the layout from the host's PATH and version managers, for a
// container that has workspace mounted at its host path.
//
// The workspace is not trusted. Its version files can choose among the versions
// that a manager has installed, and nothing in it can cause any other mount.
func Detect(workspace string) Layout { return detect("/", workspace, false).layout() }

// DetectWithTools adds the programs that the user has installed outside the system's directories.
func DetectWithTools(workspace string) Layout { return detect("/", workspace, true).layout() }

type detector struct {
	*resolver
	root, home string
	shareTools bool
	managers   []installation

	binds    []string
	files    []File
	programs []string        // the PATH so far
	done     map[string]bool // the programs, directories and installs that have been looked at
}

// detect takes the system's directories from root.
func detect(root, workspace string, shareTools bool) *detector {
	d := &detector{resolver: newResolver(workspace), root: root, shareTools: shareTools, done: map[string]bool{}}
	d.home, _ = os.UserHomeDir()
	d.managers = d.findManagers()

	for _, name := range systemDirs {
		if _, linked := linkIntoUsr(root, name); !linked && isDir(filepath.Join(root, name)) {
			d.bind(filepath.Join(root, name))
		}
	}
	for _, name := range generatedDirs {
		// Each mount slows every container's start, and many of these are empty.
		if dir := filepath.Join(root, name); holdsFile(dir) {
			d.bind(dir)
		}
	}
	d.bindActiveVenv()
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		d.addEntry(entry)
	}
	// Commands need the basic tools even if nestbox was started with a bare PATH.
	for _, name := range []string{"usr/bin", "bin"} {
		d.addEntry(filepath.Join(root, name))
	}
	d.bindVenvInterpreters()
	d.linkToWorkspace()
	if shareTools {
		for _, dir := range d.knownToolDirs() {
			d.addEntry(dir)
		}
		d.addUserSite()
	}
	return d
}

func (d *detector) layout() Layout {
	hide := d.hidden(d.root)
	d.programs = slices.DeleteFunc(d.programs, func(dir string) bool { return withinAny(hide, dir) })
	files := slices.DeleteFunc(d.files, func(f File) bool { return withinAny(d.binds, "/"+f.Name) })
	return Layout{Binds: d.binds, Hide: hide, Env: d.environment(), Files: files}
}

// linkToWorkspace repeats the link through which the user has entered the workspace. What their tools have written
// there, such as a virtual environment's scripts, may name it by that path.
func (d *detector) linkToWorkspace() {
	dir := currentDir()
	if p, _ := d.resolve(dir); !within(d.realWorkspace, p.path) {
		return
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		parent, _ := d.resolve(filepath.Dir(dir))
		p, _ := d.resolve(dir)
		if parent.path == filepath.Dir(dir) && !parent.tainted && p.path != dir && !d.inSystem(dir) {
			d.addLink(dir, p.path)
		}
	}
}

// addEntry adds what stands for one entry of the host's PATH in a container.
func (d *detector) addEntry(entry string) {
	dir, ok := d.resolve(entry)
	if !ok {
		return
	}
	if !dir.tainted {
		for _, m := range d.managers {
			if m.hasShimsIn(d, dir.path) {
				d.addSelected(m)
			}
		}
		d.bindInstallOf(dir.path)
		d.addStandalone(dir.path)
		if d.shareTools {
			d.shareDir(dir.path)
		}
	}
	d.addPrograms(dir.path)
}

// addPrograms puts dir on the PATH if a container will have it.
func (d *detector) addPrograms(dir string) {
	inside, ok := d.inside(dir)
	splitsPath := strings.ContainsRune(inside, filepath.ListSeparator)
	if ok && !slices.Contains(d.programs, inside) && !splitsPath && isDir(dir) {
		d.programs = append(d.programs, inside)
	}
}

// inside returns where a container finds the host's path, given the binds so far.
func (d *detector) inside(path string) (string, bool) {
	p, ok := d.resolve(path)
	if !ok {
		return "", false
	}
	if rel, ok := below(d.realWorkspace, p.path); ok {
		return filepath.Join(d.workspace, rel), true
	}
	for _, bind := range d.binds {
		source, _ := d.resolve(bind)
		if rel, ok := below(source.path, p.path); ok {
			return filepath.Join(bind, rel), true
		}
	}
	return "", false
}

// bind mounts dir, unless the workspace has a say in what it is, or it would
// expose the whole home directory, or the workspace without its masks.
func (d *detector) bind(dir string) {
	source, ok := d.resolve(dir)
	if !ok || source.tainted || withinAny(d.binds, dir) || len(d.binds) >= maxBinds {
		return
	}
	// A system account's home may be a system directory, such as /usr/sbin.
	if (d.holdsHome(dir) || within(source.path, d.realWorkspace)) && !d.inSystem(dir) {
		return
	}
	d.binds = append(slices.DeleteFunc(d.binds, func(b string) bool { return within(dir, b) }), dir)
}

func (d *detector) holdsHome(dir string) bool {
	p, _ := d.resolve(dir)
	home, ok := d.resolve(d.home)
	return ok && within(p.path, home.path)
}

// standalone lists toolchains that are unpacked anywhere, by a program in their
// bin and by files that a shared prefix such as ~/.local does not have.
var standalone = []struct {
	program string
	marks   []string
}{
	{"go", []string{"VERSION", "pkg/tool"}},
	{"java", []string{"release", "lib/modules"}},
}

// addStandalone mounts the toolchains whose program is in dir or linked from it.
func (d *detector) addStandalone(dir string) {
	for _, kind := range standalone {
		program, ok := d.resolve(filepath.Join(dir, kind.program))
		if !ok || program.tainted {
			continue
		}
		bin := filepath.Dir(program.path)
		top := filepath.Dir(bin)
		lacks := func(mark string) bool { return !d.exists(filepath.Join(top, mark)) }
		_, mounted := d.inside(bin)
		if mounted || filepath.Base(bin) != "bin" || slices.ContainsFunc(kind.marks, lacks) {
			continue
		}
		d.bind(top)
		d.addPrograms(bin)
	}
}

// hidden lists the etc directories where npm keeps its global settings.
func (d *detector) hidden(root string) []string {
	candidates := []string{filepath.Join(root, "usr/etc"), filepath.Join(root, "usr/local/etc")}
	for _, dir := range d.programs {
		if d.exists(filepath.Join(dir, "node")) {
			candidates = append(candidates, filepath.Join(filepath.Dir(dir), "etc"))
		}
	}
	var hide []string
	for _, dir := range candidates {
		inside, ok := d.inside(dir)
		if ok && !within(d.workspace, inside) && !slices.Contains(hide, inside) && isDir(dir) {
			hide = append(hide, inside)
		}
	}
	return hide
}

func (d *detector) environment() []string {
	env := []string{"PATH=" + strings.Join(d.programs, string(filepath.ListSeparator))}
	for _, name := range homeVariables {
		if inside, ok := d.inside(os.Getenv(name)); ok {
			env = append(env, name+"="+inside)
		}
	}
	// Only parts of an environment outside the workspace are mounted.
	for _, name := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		if bin, ok := d.inside(filepath.Join(os.Getenv(name), "bin")); ok {
			env = append(env, name+"="+filepath.Dir(bin))
		}
	}
	return env
}
