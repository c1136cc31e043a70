// Package mounttable compares the mounts that a container has with those that were asked for. It runs in the container,
// where the kernel answers and the engine does not.
package mounttable

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Table holds the mounts of this process by their paths. Of several at one path, the last is on top.
type Table map[string][]Entry

// Entry is one mount.
type Entry struct {
	Type     string
	ReadOnly bool
	// Rootless is set for an overlay that keeps its marks in user attributes.
	Rootless bool
}

// Read returns the mounts of this process.
func Read() (Table, error) {
	text, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, fmt.Errorf("cannot list the container's mounts: %w", err)
	}
	return Parse(string(text)), nil
}

// Parse reads the format of /proc/PID/mountinfo.
func Parse(text string) Table {
	table := Table{}
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		fields := strings.SplitN(before, " ", 7)
		if len(fields) < 6 {
			continue
		}
		at, options := unescape(fields[4]), fields[5]
		kind, _, _ := strings.Cut(after, " ")
		table[at] = append(table[at], Entry{
			Type: kind, ReadOnly: options == "ro" || strings.HasPrefix(options, "ro,"),
			Rootless: kind == "overlay" && strings.Contains(after, ",userxattr"),
		})
	}
	return table
}

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}

// HasRootlessOverlay reports whether a command can write to a Rootless mount.
func (t Table) HasRootlessOverlay() bool {
	for _, stack := range t {
		if top := stack[len(stack)-1]; top.Rootless && !top.ReadOnly {
			return true
		}
	}
	return false
}

// Check fails if a command could write where a mount is read-only, or if the engine has hidden a volume. It makes no
// system call unless the table alone suggests a fault.
func (t Table) Check(wanted []protocol.Mount) error { return t.check(wanted, isWritable, resolve) }

func (t Table) check(wanted []protocol.Mount, writable func(string) bool, resolve func(string) string) error {
	for at, stack := range t {
		top := stack[len(stack)-1]
		if top.ReadOnly {
			continue
		}
		m, asked := find(wanted, at, path.Clean)
		above := t.readOnlyAbove(at, wanted)
		if !asked && above != "" {
			// The table has the paths that links lead to.
			m, asked = find(wanted, at, resolve)
		}
		switch {
		case asked && m.ReadOnly && writable(at):
			return fmt.Errorf("the engine has mounted %s writable, though it was asked for a read-only mount; "+
				"use another engine or --runtime", at)
		case asked && m.Volume && len(stack) > 1 && top.Type == "tmpfs" && stack[len(stack)-2].Type != "tmpfs":
			return fmt.Errorf("the engine has hidden the volume at %s under a tmpfs of its own, where files would "+
				"be lost; use another path, or another engine", at)
		case !asked && above != "" && writable(at):
			return fmt.Errorf("%s is read-only, but the engine has left the mount %s in it writable; unmount that or "+
				"make it read-only, or use Docker 25 or later on Linux 5.12 or later", above, at)
		}
	}
	return nil
}

func find(wanted []protocol.Mount, at string, spell func(string) string) (protocol.Mount, bool) {
	i := slices.IndexFunc(wanted, func(m protocol.Mount) bool { return spell(m.Path) == at })
	if i < 0 {
		return protocol.Mount{}, false
	}
	return wanted[i], true
}

// readOnlyAbove returns the mount that holds the path, if it is read-only. The image's root and the kernel's file
// systems do not count, since the engine's own mounts are there.
func (t Table) readOnlyAbove(at string, wanted []protocol.Mount) string {
	for dir := path.Dir(at); len(dir) > 1; dir = path.Dir(dir) {
		stack := t[dir]
		if len(stack) == 0 {
			continue
		}
		if !stack[len(stack)-1].ReadOnly {
			return ""
		}
		first, _, _ := strings.Cut(dir[1:], "/")
		if _, asked := find(wanted, dir, path.Clean); !asked && (first == "proc" || first == "sys" || first == "dev") {
			return ""
		}
		return dir
	}
	return ""
}

func resolve(target string) string {
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		return resolved
	}
	return target
}
