package hostroot

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxSettingsSize is how much of a settings file is read.
const maxSettingsSize = 32 << 10

// readWorkspace returns the start of a regular file in the workspace, or "".
func (d *detector) readWorkspace(name string) string {
	if d.realWorkspace == "" {
		return ""
	}
	return readBelow(d.realWorkspace, name)
}

// readHost is like readWorkspace for a file of the user's, which may be a link.
func (d *detector) readHost(path string) string {
	p, ok := d.resolve(path)
	if !ok {
		return ""
	}
	return readBelow(filepath.Dir(p.path), filepath.Base(p.path))
}

// openBelow follows no link below dir, and does not wait for a named pipe's
// writer. It opens one element at a time, so swapping a directory for a link
// meanwhile gains nothing.
func openBelow(dir, name string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY
	fd, err := unix.Open(dir, flags|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	for element := range strings.SplitSeq(name, "/") {
		next, err := unix.Openat(fd, element, flags|unix.O_NOFOLLOW, 0)
		_ = unix.Close(fd)
		if err != nil {
			return nil, err
		}
		fd = next
	}
	return os.NewFile(uintptr(fd), filepath.Join(dir, name)), nil
}

func readBelow(dir, name string) string {
	f, err := openBelow(dir, name)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, err := io.ReadAll(io.LimitReader(f, maxSettingsSize))
	if err != nil {
		return ""
	}
	return string(data)
}

type pair struct{ key, value string }

// words splits text at white space, leaving out comments.
func words(text string) []string {
	var list []string
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		list = append(list, strings.Fields(line)...)
	}
	return list
}

// toolVersions reads asdf's lines of a tool and its versions, best first.
func toolVersions(text string) []pair {
	var list []pair
	for line := range strings.Lines(text) {
		fields := words(line)
		for i := 1; i < len(fields); i++ {
			list = append(list, pair{fields[0], fields[i]})
		}
	}
	return list
}

// section returns the "key = value" lines under the heading [name], or before
// any heading if name is "". That is as much of TOML and INI as version files use.
func section(text, name string) []pair {
	var list []pair
	current := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if heading, ok := strings.CutPrefix(line, "["); ok {
			current, _, _ = strings.Cut(heading, "]")
		} else if key, value, ok := strings.Cut(line, "="); ok && current == name && line[0] != '#' {
			list = append(list, pair{unquote(key), unquote(value)})
		}
	}
	return list
}

func setting(text, sectionName, key string) string {
	for _, p := range section(text, sectionName) {
		if p.key == key {
			return p.value
		}
	}
	return ""
}

// unquote returns the first quoted string in s, which for a list is its first
// item, or else all of s.
func unquote(s string) string {
	if i := strings.IndexAny(s, `"'`); i >= 0 {
		quoted, _, _ := strings.Cut(s[i+1:], s[i:i+1])
		return quoted
	}
	return strings.TrimSpace(s)
}
