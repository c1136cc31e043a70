package hostroot

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// GoModuleCache returns the download directory of the user's Go module cache, if
// it exists. The directory can serve as a file:// GOPROXY. It may hold the source
// of private modules.
func GoModuleCache() (dir string, ok bool) {
	saved := savedGoEnv()
	get := func(name string) string { return cmp.Or(os.Getenv(name), saved[name]) }

	cache := get("GOMODCACHE")
	if cache == "" {
		gopath, _, _ := strings.Cut(get("GOPATH"), string(filepath.ListSeparator))
		if gopath == "" {
			home, _ := os.UserHomeDir()
			gopath = filepath.Join(home, "go")
		}
		cache = filepath.Join(gopath, "pkg", "mod")
	}
	dir = filepath.Join(cache, "cache", "download")
	if !filepath.IsAbs(dir) || !isDir(dir) {
		return "", false
	}
	return dir, true
}

// savedGoEnv returns the settings that `go env -w` has stored.
func savedGoEnv() map[string]string {
	file := os.Getenv("GOENV")
	if file == "" {
		dir, _ := os.UserConfigDir()
		file = filepath.Join(dir, "go", "env")
	}
	// This covers GOENV=off as well.
	if !filepath.IsAbs(file) {
		return nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil
	}
	saved := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if name, value, ok := strings.Cut(strings.TrimRight(line, "\r\n"), "="); ok {
			saved[name] = value
		}
	}
	return saved
}
