// Package scope is the part of a network rule that is about requests and not hosts: methods, a path, and the branches
// of a git push. Inspect reads what a request would do, and a Scope allows or denies that.
package scope

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	// read stands for the requests that only download.
	read = "READ"
	// push stands for git's pushes.
	push = "PUSH"
)

func methodNames() []string {
	return []string{
		http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions, "PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "QUERY",
		read, push,
	}
}

// IsMethod reports whether a word is a method that a rule can name.
func IsMethod(word string) bool { return slices.Contains(methodNames(), strings.ToUpper(word)) }

// Scope is a set of requests. The zero value is all that a connection can carry, HTTP or not.
type Scope struct {
	// methods are joined by "|". Empty is every method.
	methods string
	// path is a glob that starts with a slash. Empty is every path. For a push it is the repository.
	path string
	// branch is a glob, which only a push has.
	branch string
}

// Parse reads the methods and the path of a rule. Either may be empty.
func Parse(methods []string, path string) (Scope, error) {
	for _, method := range methods {
		if !IsMethod(method) {
			return Scope{}, fmt.Errorf("%q is not a method. The methods are %s", method,
				strings.Join(methodNames(), ", "))
		}
	}
	s := Scope{methods: strings.ToUpper(strings.Join(methods, "|"))}
	if s.has(push) && !s.IsPush() {
		return Scope{}, errors.New(push + " goes with no other method")
	}
	if s.IsPush() && path != "" {
		path, s.branch, _ = strings.Cut(path, ":")
		path, s.branch = repository(path), strings.TrimPrefix(s.branch, branchPrefix)
		if path == "" || s.branch == "" {
			return Scope{}, errors.New("a push needs a repository and a branch, as in github.com/me/app:fix/*")
		}
		if strings.HasPrefix(s.branch, "refs/") || strings.ContainsAny(s.branch, `:?[\^~`) {
			return Scope{}, errors.New("only branches can be pushed, and their names take no pattern but *")
		}
	}
	s.path = path
	return s, checkGlob(path)
}

// Whole reports whether s is the zero value.
func (s Scope) Whole() bool { return s == Scope{} }

// IsPush reports whether s is about git's pushes.
func (s Scope) IsPush() bool { return s.methods == push }

// NamesBranch reports whether s is about the pushes to certain branches.
func (s Scope) NamesBranch() bool { return s.branch != "" }

// At returns the text of the rule that has this scope on a host.
func (s Scope) At(host string) string {
	return strings.TrimSpace(s.methods + " " + s.Location(host))
}

// Location is At without the methods.
func (s Scope) Location(host string) string {
	if s.NamesBranch() {
		return host + s.path + ":" + s.branch
	}
	return host + s.path
}

func (s Scope) has(method string) bool { return slices.Contains(strings.Split(s.methods, "|"), method) }

func (s Scope) hasMethodOf(r Request) bool {
	return s.methods == "" || s.has(r.Method) || r.Method == http.MethodHead && s.has(http.MethodGet) ||
		r.reads && s.has(read)
}

// Allows reports whether r is in s, however a server reads its path. For a push it is enough that the repository is
// that of s: ask AllowsUpdate about each of the Updates.
func (s Scope) Allows(r Request) bool {
	if s.IsPush() {
		return r.repository != "" && everyReading(s.path, r.repository) && (r.reads || r.Pushes || r.storesLFS)
	}
	return s.hasMethodOf(r) && everyReading(s.path, r.Path)
}

// AllowsUpdate reports whether s lets the push r make one of its updates.
func (s Scope) AllowsUpdate(r Request, u Update) bool {
	branch, isBranch := u.Branch()
	return s.IsPush() && s.Allows(r) && isBranch && !u.Deletes && match(s.branch, branch)
}

// Denies reports whether some server could take r for a request in s.
func (s Scope) Denies(r Request) bool {
	if !s.IsPush() {
		return s.hasMethodOf(r) && someReading(s.path, r.Path)
	}
	return r.Pushes && someReading(s.path, r.repository) &&
		(!s.NamesBranch() || slices.ContainsFunc(r.Updates, func(u Update) bool {
			branch, _ := u.Branch()
			return match(s.branch, branch)
		}))
}

// Covers reports whether s allows all that other does. It returns false where it cannot tell. Only a push covers a
// push, since such a rule is an exception to the one that denies pushes.
func (s Scope) Covers(other Scope) bool {
	if s.IsPush() != other.IsPush() {
		return false
	}
	lacks := func(method string) bool { return !s.has(method) }
	return (s.methods == "" || !slices.ContainsFunc(strings.Split(other.methods, "|"), lacks)) &&
		(s.Whole() || !other.Whole()) && globCovers(s.path, other.path) && globCovers(s.branch, other.branch)
}

// For returns the narrowest useful scope that allows r, which is no push.
func For(r Request) Scope {
	switch {
	case r.reads && r.repository != "":
		suffix, _, _ := strings.Cut(r.Path[len(r.repository):], "/")
		return Scope{methods: read, path: globFor(r.repository+suffix) + "/*"}
	case r.reads && r.Method == http.MethodPost:
		return Scope{methods: read, path: globFor(r.Path)}
	case !IsMethod(r.Method):
		return Scope{path: globFor(r.Path)}
	}
	return Scope{methods: r.Method, path: globFor(r.Path)}
}

// ForUpdate returns the scope that allows one update of the push r. There is none for a deletion or a tag.
func ForUpdate(r Request, u Update) (Scope, bool) {
	branch, isBranch := u.Branch()
	s, err := Parse([]string{push}, cmp.Or(globFor(r.repository), "/")+":"+branch)
	return s, err == nil && isBranch && !u.Deletes && !strings.ContainsAny(branch, ", ")
}
