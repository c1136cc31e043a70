package hostroot

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Program is one of the user's programs, and what it takes to run that in any image.
type Program struct {
	// Argv starts it: its real path, after that of its interpreter if no system directory has one.
	Argv []string
	// Binds are files and directories to mount read-only at their own paths.
	Binds []string
}

// installerDirs are where the installers of agents and of npm packages put programs, besides toolDirs.
var installerDirs = []string{
	"~/.claude/local", "~/.opencode/bin", "~/.npm-global/bin", "$NPM_CONFIG_PREFIX/bin", "~/.yarn/bin",
	"~/.local/share/pnpm", "~/.local/share/pnpm/bin", "~/.volta/tools/image/packages/*/bin",
	"~/.volta/tools/image/packages/@*/*/bin", "~/.local/share/mise/installs/*/latest/bin",
	"~/.local/share/mise/installs/*/latest", "~/.nvm/versions/node/*/bin",
}

// FindProgram looks for a program on the PATH, and then where installers put one. It passes over whatever the workspace
// has a say in. On another system than Linux it finds none, since none could run in a container.
func FindProgram(workspace, name string) (Program, bool) {
	if runtime.GOOS != "linux" {
		return Program{}, false
	}
	return detect("/", workspace, false).program(name)
}

func (d *detector) program(name string) (Program, bool) {
	// What the host image has, another lacks.
	d.binds = nil
	path, ok := d.findProgram(name)
	if !ok {
		return Program{}, false
	}
	d.bindProgram(path)
	argv := []string{path}
	// The interpreter is not put on the PATH, where the project's own commands would meet it.
	if interpreter, flags, ok := d.interpreterOf(path); ok && !d.inSystem(interpreter) {
		d.bindProgram(interpreter)
		argv = slices.Concat([]string{interpreter}, flags, argv)
	}
	return Program{Argv: argv, Binds: d.binds}, true
}

// findProgram returns the real path of the user's program of that name.
func (d *detector) findProgram(name string) (string, bool) {
	// The detector's PATH has the selected version in the place of each manager's shims.
	dirs := slices.Concat(filepath.SplitList(os.Getenv("PATH")), d.programs, d.knownToolDirs())
	for _, pattern := range d.expandRoots(installerDirs) {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if found, ok := d.realProgram(path); ok && !d.isShim(path) && filepath.Base(found) != "volta-shim" {
			return d.unwrap(found), true
		}
	}
	return "", false
}

func (d *detector) realProgram(path string) (string, bool) {
	found, ok := d.resolve(path)
	return found.path, ok && !found.tainted && isProgram(found.path)
}

// unwrap returns the program that a shell script only hands over to, as those of pnpm and Homebrew do, or else path.
// Such a script needs its own surroundings, and may set the user's real key.
func (d *detector) unwrap(path string) string {
	isShell := slices.ContainsFunc(shebang(path), func(word string) bool { return strings.HasSuffix(word, "sh") })
	if !isShell || strings.Contains(path, "/node_modules/") {
		return path
	}
	script, _ := os.ReadFile(path)
	_, command := cutLast(string(script), "exec ")
	command, _, _ = strings.Cut(command, "\n")
	// Its last word passes the arguments on.
	command, _ = cutLast(strings.TrimSpace(command), " ")
	command = strings.NewReplacer("$basedir", filepath.Dir(path), "$HOME", d.home).Replace(strings.TrimSpace(command))
	_, target := cutLast(" "+command, " ")
	if quoted, ok := strings.CutSuffix(command, `"`); ok {
		_, target = cutLast(quoted, `"`)
	}
	if found, ok := d.realProgram(target); ok {
		return found
	}
	return path
}

func cutLast(text, separator string) (before, after string) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, ""
	}
	return text[:i], text[i+len(separator):]
}

// shebang returns the words of a script's #! line.
func shebang(path string) []string {
	if line, ok := strings.CutPrefix(firstLine(path), "#!"); ok {
		return strings.Fields(line)
	}
	return nil
}

// interpreterOf returns the real path of a script's interpreter, and the flags that the script gives it.
func (d *detector) interpreterOf(path string) (interpreter string, flags []string, ok bool) {
	words, find := shebang(path), d.realProgram
	if len(words) > 0 && filepath.Base(words[0]) == "env" {
		words, find = slices.DeleteFunc(words[1:], func(word string) bool { return word == "-S" }), d.findProgram
	}
	if len(words) == 0 {
		return "", nil, false
	}
	interpreter, ok = find(words[0])
	return interpreter, words[1:], ok
}

// bindProgram mounts the program at a real path, with the least of its surroundings that it needs.
func (d *detector) bindProgram(path string) {
	prefix, inPackage, isNPM := strings.Cut(path, "/node_modules/")
	in, packaged := d.packagedInstall(path)
	switch {
	case isNPM && filepath.Base(prefix) == "lib":
		// npm nests all that a global package needs inside it.
		name, rest, _ := strings.Cut(inPackage, "/")
		inScope, _, _ := strings.Cut(rest, "/")
		if strings.HasPrefix(name, "@") {
			name = filepath.Join(name, inScope)
		}
		d.bind(filepath.Join(prefix, "node_modules", name))
	case isNPM:
		d.bindHoisted(path)
	case packaged:
		d.bindInstall(in)
	}
	// Codex's own installer puts its helpers around it.
	for _, dir := range []string{filepath.Dir(path), filepath.Dir(filepath.Dir(path))} {
		if d.exists(filepath.Join(dir, "codex-package.json")) {
			d.bind(dir)
		}
	}
	d.bind(path)
}

// bindHoisted mounts a package whose dependencies are beside it, as with Bun and Yarn, or linked from there, as with
// pnpm.
func (d *detector) bindHoisted(path string) {
	prefix, _ := cutLast(path, "/node_modules/")
	modules := filepath.Join(prefix, "node_modules")
	d.bind(modules)
	plain, _ := fs.Glob(os.DirFS(modules), "*")
	scoped, _ := fs.Glob(os.DirFS(modules), "@*/*")
	for _, name := range append(plain, scoped...) {
		if found, ok := d.resolve(filepath.Join(modules, name)); ok && strings.Contains(found.path, "/node_modules/") {
			d.bind(found.path)
		}
	}
}
