package hostroot

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxChoices bounds the work and the mounts that one version file can cause.
const maxChoices = 32

// byVersionFile selects as rbenv and its descendants do: by a variable, else by
// the workspace's file, else by the global one. A source that names nothing
// installed is passed over, so that commands have a toolchain to report it with.
func byVersionFile(variable, file string) func(*detector, installation) []string {
	return func(d *detector, m installation) []string {
		sources := [][]string{
			strings.Split(os.Getenv(variable), ":"),
			words(d.readWorkspace(file)),
			words(d.readHost(filepath.Join(m.root, "version"))),
		}
		for _, names := range sources {
			var dirs []string
			for _, name := range names[:min(len(names), maxChoices)] {
				if name == "system" {
					return dirs
				}
				if dir, ok := installed(m.versions, name); ok {
					dirs = append(dirs, dir)
				}
			}
			if len(dirs) > 0 {
				return dirs
			}
		}
		return nil
	}
}

func byRustup(d *detector, m installation) []string {
	settings := d.readHost(filepath.Join(m.root, "settings.toml"))
	legacy := d.readWorkspace("rust-toolchain")
	for _, name := range []string{
		os.Getenv("RUSTUP_TOOLCHAIN"),
		setting(settings, "overrides", d.realWorkspace),
		strings.TrimSpace(legacy),
		setting(legacy, "toolchain", "channel"),
		setting(d.readWorkspace("rust-toolchain.toml"), "toolchain", "channel"),
		setting(settings, "", "default_toolchain"),
	} {
		if dir, ok := installed(m.versions, name); ok {
			return []string{dir}
		}
	}
	return nil
}

func byAsdf(d *detector, m installation) []string {
	return firstOfEachTool(m,
		toolVersions(d.readWorkspace(".tool-versions")),
		toolVersions(d.readHost(filepath.Join(d.home, ".tool-versions"))))
}

func byMise(d *detector, m installation) []string {
	configDir := cmp.Or(os.Getenv("MISE_CONFIG_DIR"),
		d.expandRoot("$XDG_CONFIG_HOME/mise"), d.expandRoot("~/.config/mise"))
	sources := [][]pair{
		section(d.readWorkspace("mise.toml"), "tools"),
		section(d.readWorkspace(".mise.toml"), "tools"),
		toolVersions(d.readWorkspace(".tool-versions")),
		toolVersions(d.readHost(filepath.Join(d.home, ".tool-versions"))),
		section(d.readHost(filepath.Join(configDir, "config.toml")), "tools"),
	}
	asdfNames := map[string]string{"nodejs": "node", "golang": "go"}
	for _, tools := range sources {
		for i, tool := range tools {
			tools[i].key = cmp.Or(asdfNames[tool.key], tool.key)
		}
	}
	return firstOfEachTool(m, sources...)
}

// firstOfEachTool returns, for each tool, the first version named that is installed.
func firstOfEachTool(m installation, sources ...[]pair) []string {
	var done, dirs []string
	for _, tools := range sources {
		for _, tool := range tools[:min(len(tools), maxChoices)] {
			if !isPlainName(tool.key) || slices.Contains(done, tool.key) {
				continue
			}
			if tool.value == "system" {
				done = append(done, tool.key)
			} else if dir, ok := installed(filepath.Join(m.versions, tool.key), tool.value); ok {
				done, dirs = append(done, tool.key), append(dirs, dir)
			}
		}
	}
	return dirs
}

// installed returns the directory in store for the version called name: the one
// with exactly that name, else the newest that name is short for.
func installed(store, name string) (string, bool) {
	if !isPlainName(name) {
		return "", false
	}
	if dir := filepath.Join(store, name); isDir(dir) {
		return dir, true
	}
	entries, _ := os.ReadDir(store)
	var matches []string
	for _, entry := range entries {
		if isShortFor(name, entry.Name()) || isShortFor(strings.TrimPrefix(name, "v"), entry.Name()) {
			matches = append(matches, entry.Name())
		}
	}
	if len(matches) == 0 {
		return "", false
	}
	// MaxFunc takes the first of equals, so "3.13.0" wins over "3.13.0t".
	newest := slices.MaxFunc(matches, func(a, b string) int { return slices.Compare(numbers(a), numbers(b)) })
	return filepath.Join(store, newest), true
}

// isShortFor holds for "3.1" and "3.1.4" but not "3.11.7", and for "nightly"
// and "nightly-x86_64-unknown-linux-gnu" but not a dated nightly.
func isShortFor(short, full string) bool {
	rest, ok := strings.CutPrefix(full, short)
	if !ok || rest == "" {
		return ok
	}
	return rest[0] == '.' || rest[0] == '-' && len(rest) > 1 && unicode.IsLetter(rune(rest[1]))
}

func numbers(version string) []int {
	var list []int
	for _, digits := range strings.FieldsFunc(version, func(r rune) bool { return !unicode.IsDigit(r) }) {
		n, _ := strconv.Atoi(digits)
		list = append(list, n)
	}
	return list
}

// isPlainName reports whether name can only be a visible entry of one directory.
func isPlainName(name string) bool {
	unusual := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+@", r)
	}
	return name != "" && name[0] != '.' && !strings.ContainsFunc(name, unusual)
}
