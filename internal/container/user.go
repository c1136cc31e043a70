package container

import (
	"fmt"
	"math"
	"os/user"
	"strconv"
	"strings"
)

// User is who commands run as.
type User struct {
	UID, GID int
	Name     string
}

// CheckUser refuses a text that is not NAME[:GID] or UID[:GID].
func CheckUser(text string) error {
	name, group, hasGroup := strings.Cut(text, ":")
	_, isUID := parseID(name)
	_, isGID := parseID(group)
	odd := func(r rune) bool { return r <= ' ' || r > '~' || r == '/' }
	isName := strings.Trim(name, "0123456789") != "" && name[0] != '-' && !strings.ContainsFunc(name, odd)
	if !isUID && !isName || hasGroup && !isGID {
		return fmt.Errorf("%q is not a user; write a name, a uid, or either with a gid, as in 1000:1000", text)
	}
	return nil
}

// FindUser returns the user that NAME[:GID] or UID[:GID] stands for. It calls passwd, which returns the image's
// /etc/passwd, only for a name.
func FindUser(text string, passwd func() (string, error)) (User, error) {
	if err := CheckUser(text); err != nil {
		return User{}, SetupError{err}
	}
	name, group, _ := strings.Cut(text, ":")
	uid, isUID := parseID(name)
	found := User{UID: uid, GID: uid, Name: userName(uid)}
	if !isUID {
		entries, err := passwd()
		if err != nil {
			return User{}, err
		}
		if found, isUID = entryOf(entries, name); !isUID {
			return User{}, SetupError{fmt.Errorf("the image has no user %q; give --user a number, such as 1000", name)}
		}
	}
	if gid, ok := parseID(group); ok {
		found.GID = gid
	}
	return found, nil
}

func entryOf(passwd, name string) (User, bool) {
	for line := range strings.Lines(passwd) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[0] == name {
			uid, isUID := parseID(fields[2])
			gid, isGID := parseID(fields[3])
			return User{UID: uid, GID: gid, Name: name}, isUID && isGID
		}
	}
	return User{}, false
}

// parseID takes the ids that engines do.
func parseID(text string) (int, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return int(id), err == nil && id <= math.MaxInt32
}

func userName(uid int) string {
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil && !strings.ContainsAny(found.Username, ":\n") {
		return found.Username
	}
	return "user"
}
