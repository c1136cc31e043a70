package guest

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// npmModules is where npm keeps global packages, below its prefix.
const npmModules = "lib/node_modules"

// linkGlobalPackages shows npm the image's global packages. npm and npx look in one prefix alone, and that of commands
// is in $HOME, so that they can install there. As with linkKept, a link that cannot be made is no failure.
func linkGlobalPackages(prefix, pathList string) {
	for _, bin := range filepath.SplitList(pathList) {
		from := filepath.Dir(bin)
		if filepath.Base(bin) != "bin" || !filepath.IsAbs(bin) || from == prefix {
			continue
		}
		for _, name := range packagesIn(filepath.Join(from, npmModules)) {
			dir := filepath.Join(from, npmModules, name)
			// npm's own programs need no link, and its manifest is long.
			if !link(dir, filepath.Join(prefix, npmModules, name)) || name == "npm" {
				continue
			}
			for program, file := range programsOf(dir) {
				// A link comes first on the PATH, and must not take the place of another program.
				if found, _ := lookPath(program, pathList, "/"); found == filepath.Join(bin, program) {
					// npm replaces a link only if it leads into the package that is being installed.
					link(filepath.Join("..", npmModules, name, file), filepath.Join(prefix, "bin", program))
				}
			}
		}
	}
}

func link(target, path string) bool {
	return os.MkdirAll(filepath.Dir(path), 0o755) == nil && os.Symlink(target, path) == nil
}

func packagesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch name := entry.Name(); name[0] {
		case '.':
		case '@':
			for _, scoped := range packagesIn(filepath.Join(dir, name)) {
				names = append(names, name+"/"+scoped)
			}
		default:
			names = append(names, name)
		}
	}
	return names
}

// programsOf returns the file of each of a package's programs. A package with one may give only the file.
func programsOf(dir string) (programs map[string]string) {
	var manifest struct{ Bin json.RawMessage }
	var only string
	data, _ := os.ReadFile(filepath.Join(dir, "package.json"))
	if json.Unmarshal(data, &manifest) == nil && json.Unmarshal(manifest.Bin, &only) == nil {
		return map[string]string{filepath.Base(dir): only}
	}
	_ = json.Unmarshal(manifest.Bin, &programs)
	return programs
}
