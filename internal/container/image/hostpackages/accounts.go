package hostpackages

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
)

// The ids from firstPerson on are people's, but for nobody's.
const firstPerson, nobody = 1000, 65534

// addAccounts adds the users and groups that packages have made, since dpkg's database names them, and the run's user.
// People, members of groups and passwords stay out.
func (t tree) addAccounts(user container.User) {
	id := strconv.Itoa
	own := []string{user.Name, "x", id(user.UID), id(user.GID), "", container.Home, "/bin/sh"}
	var passwd, shadow, group, gshadow string
	for _, f := range systemEntries(t.read("etc/passwd"), own) {
		passwd += fmt.Sprintf("%s:x:%s:%s::%s:%s\n", f[0], f[2], f[3], f[5], f[6])
		shadow += f[0] + ":*:::::::\n"
	}
	for _, f := range systemEntries(t.read("etc/group"), []string{user.Name, "x", id(user.GID), ""}) {
		group += fmt.Sprintf("%s:x:%s:\n", f[0], f[2])
		gshadow += f[0] + ":*::\n"
	}
	t.addFile("etc/passwd", passwd, 0o644)
	t.addFile("etc/group", group, 0o644)
	t.addFile("etc/shadow", shadow, 0o600)
	t.addFile("etc/gshadow", gshadow, 0o600)
}

// systemEntries returns the fields of each entry that is no person's, and own unless its name or id is among them.
func systemEntries(database string, own []string) (entries [][]string) {
	for line := range strings.Lines(database) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != len(own) {
			continue
		}
		if id, err := strconv.Atoi(fields[2]); err == nil && (id < firstPerson || id == nobody) {
			entries = append(entries, fields)
		}
	}
	if !slices.ContainsFunc(entries, func(f []string) bool { return f[0] == own[0] || f[2] == own[2] }) {
		entries = append(entries, own)
	}
	return entries
}
