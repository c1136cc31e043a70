package hostroot

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// A manager is a tool that keeps versions of toolchains side by side. Its own
// directory is never mounted, as it may hold tokens, only single versions in it.
type manager struct {
	// roots are the places where it may live, best first. "~" is the home
	// directory; any other first element that starts with "$" is a variable.
	roots []string
	// store is the directory under the root that holds the versions, and depth the
	// number of path elements from there to one version.
	store string
	depth int

	// selects lists the versions that its shims would run. It is nil for a
	// manager that puts a version's own directory on the PATH.
	selects func(d *detector, m installation) []string
	// proxy names a program that marks a directory as its shims. Without one, they
	// are in "shims" under the root.
	proxy string
	// python means that a virtual environment may depend on one of its versions.
	python bool
}

func knownManagers() []manager {
	return []manager{
		{
			roots: []string{"$PYENV_ROOT", "~/.pyenv"}, store: "versions", depth: 1, python: true,
			selects: byVersionFile("PYENV_VERSION", ".python-version"),
		},
		{
			roots: []string{"$RBENV_ROOT", "~/.rbenv"}, store: "versions", depth: 1,
			selects: byVersionFile("RBENV_VERSION", ".ruby-version"),
		},
		{
			roots: []string{"$NODENV_ROOT", "~/.nodenv"}, store: "versions", depth: 1,
			selects: byVersionFile("NODENV_VERSION", ".node-version"),
		},
		{
			roots: []string{"$GOENV_ROOT", "~/.goenv"}, store: "versions", depth: 1,
			selects: byVersionFile("GOENV_VERSION", ".go-version"),
		},
		{
			roots: []string{"$RUSTUP_HOME", "~/.rustup"}, store: "toolchains", depth: 1, proxy: "rustup",
			selects: byRustup,
		},
		{roots: []string{"$ASDF_DATA_DIR", "~/.asdf"}, store: "installs", depth: 2, python: true, selects: byAsdf},
		{
			roots: []string{"$MISE_DATA_DIR", "$XDG_DATA_HOME/mise", "~/.local/share/mise"},
			store: "installs", depth: 2, python: true, selects: byMise,
		},
		{roots: []string{"$NVM_DIR", "~/.nvm", "$XDG_CONFIG_HOME/nvm"}, store: "versions/node", depth: 1},
		{
			roots: []string{"$FNM_DIR", "$XDG_DATA_HOME/fnm", "~/.local/share/fnm", "~/.fnm"},
			store: "node-versions", depth: 1,
		},
		{roots: []string{"$SDKMAN_DIR", "~/.sdkman"}, store: "candidates", depth: 2},
		{
			roots: []string{"$UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python", "~/.local/share/uv/python"},
			depth: 1, python: true,
		},
		{roots: []string{"$RYE_HOME", "~/.rye"}, store: "py", depth: 1, python: true},
		{roots: []string{"$XDG_DATA_HOME/pdm", "~/.local/share/pdm"}, store: "python", depth: 1, python: true},
		{roots: []string{"$XDG_DATA_HOME/hatch", "~/.local/share/hatch"}, store: "pythons", depth: 1, python: true},
		{
			roots: []string{"$XDG_DATA_HOME/pypoetry", "~/.local/share/pypoetry"},
			store: "python", depth: 1, python: true,
		},
		{
			roots: []string{"$RUNNER_TOOL_CACHE", "$AGENT_TOOLSDIRECTORY", "/opt/hostedtoolcache"},
			depth: 3, python: true,
		},
	}
}

// An installation is a manager that is present on this host.
type installation struct {
	manager
	root string
	// versions is the store as the user spells it, which is also how scripts and
	// virtual environments refer to it. realVersions is the same without links.
	versions, realVersions string
}

func (d *detector) findManagers() []installation {
	var found []installation
	for _, m := range knownManagers() {
		for _, pattern := range m.roots {
			root := d.expandRoot(pattern)
			if root == "" {
				continue
			}
			versions := filepath.Join(root, m.store)
			if p, ok := d.resolve(versions); ok && !p.tainted {
				found = append(found, installation{manager: m, root: root, versions: versions, realVersions: p.path})
				break
			}
		}
	}
	return found
}

// expandRoot returns "" if pattern needs a variable that is not set.
func (d *detector) expandRoot(pattern string) string {
	first, rest, _ := strings.Cut(pattern, "/")
	var base string
	switch {
	case first == "~":
		base = d.home
	case strings.HasPrefix(first, "$"):
		base = os.Getenv(first[1:])
	default:
		return filepath.Join(d.root, pattern)
	}
	if base == "" {
		return ""
	}
	return filepath.Join(base, rest)
}

func (d *detector) expandRoots(patterns []string) []string {
	var roots []string
	for _, pattern := range patterns {
		if root := d.expandRoot(pattern); root != "" {
			roots = append(roots, root)
		}
	}
	return roots
}

func (m installation) hasShimsIn(d *detector, dir string) bool {
	if m.selects == nil {
		return false
	}
	if m.proxy != "" {
		return d.exists(filepath.Join(dir, m.proxy))
	}
	shims, ok := d.resolve(filepath.Join(m.root, "shims"))
	return ok && shims.path == dir
}

// versionOf returns the directory of the version that holds rel, a path relative
// to the store.
func (m installation) versionOf(rel string) (string, bool) {
	names := strings.Split(rel, string(filepath.Separator))
	if len(names) < m.depth {
		return "", false
	}
	dir := m.versions
	for _, name := range names[:m.depth] {
		if !isPlainName(name) {
			return "", false
		}
		dir = filepath.Join(dir, name)
	}
	return dir, true
}

// bindInstallOf mounts the managed version that holds path, if there is one. A
// version that is a link out of its store is not one.
func (d *detector) bindInstallOf(path string) bool {
	p, ok := d.resolve(path)
	if !ok || p.tainted {
		return false
	}
	for _, m := range d.managers {
		if rel, ok := below(m.realVersions, p.path); ok {
			if dir, ok := m.versionOf(rel); ok {
				d.bind(dir)
				return true
			}
		}
	}
	return false
}

// addSelected puts the versions behind m's shims on the PATH.
func (d *detector) addSelected(m installation) {
	for _, version := range m.selects(d, m) {
		d.bindInstallOf(version)
		// asdf keeps Go one level down, and mise keeps single programs at the top.
		bin := cmp.Or(d.ifExists(version, "go/bin"), d.ifExists(version, "bin"), version)
		d.addPrograms(bin)
	}
}

func (d *detector) ifExists(dir, name string) string {
	if path := filepath.Join(dir, name); d.exists(path) {
		return path
	}
	return ""
}

// bindVersionOf is bindInstallOf for a path that a link or a script names. It mounts the version as the path spells
// it too, which may be an alias.
func (d *detector) bindVersionOf(path string) bool {
	for _, m := range d.managers {
		for _, store := range []string{m.versions, m.realVersions} {
			rel, inStore := below(store, path)
			version, ok := m.versionOf(rel)
			if inStore && ok && d.bindInstallOf(version) {
				name, _ := below(m.versions, version)
				d.bindAlias(filepath.Join(store, name), m)
				return true
			}
		}
	}
	return false
}

// bindAlias mounts alias at its own path too, if it is another name for a version of m, or for a directory in one.
func (d *detector) bindAlias(alias string, m installation) {
	p, _ := d.resolve(alias)
	if rel, ok := below(m.realVersions, p.path); ok && strings.Count(rel, string(filepath.Separator)) >= m.depth-1 {
		d.bind(alias)
	}
}
