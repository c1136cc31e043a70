package protocol

import (
	"maps"
	"slices"
	"strings"
)

// Bounds on the environment variables that carry over. The kernel refuses to start a program with one over 128 KiB
// or with too many, which would break every later command.
const (
	maxVariable = 120 << 10
	maxCarried  = 512 << 10
)

// Variables maps the names of environment variables to their values.
type Variables map[string]string

// Apply sets each NAME=VALUE and removes each bare NAME.
func (v Variables) Apply(changes []Raw) {
	for _, change := range changes {
		if name, value, set := strings.Cut(string(change), "="); set {
			v[name] = value
		} else {
			delete(v, name)
		}
	}
}

// List returns the variables as sorted NAME=VALUE entries.
func (v Variables) List() []string {
	list := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// Since returns the changes that turn base into v, and the names that were too large to include.
func (v Variables) Since(base Variables) (changes, dropped []Raw) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if old, ok := base[name]; ok && old == v[name] || setByShell(name) {
			continue
		}
		entry := name + "=" + v[name]
		if len(entry) > maxVariable || size+len(entry) > maxCarried {
			dropped = append(dropped, Raw(name))
			continue
		}
		size += len(entry)
		changes = append(changes, Raw(entry))
	}
	for _, name := range slices.Sorted(maps.Keys(base)) {
		if _, ok := v[name]; !ok && !setByShell(name) {
			changes = append(changes, Raw(name))
		}
	}
	return changes, dropped
}

func setByShell(name string) bool { return name == "_" || name == "PWD" || name == "SHLVL" }
