package scope

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

const (
	branchPrefix = "refs/heads/"
	lfsType      = "application/vnd.git-lfs+json"
)

// Update is what a push does to one ref.
type Update struct {
	Ref     string
	Deletes bool
}

// Branch returns the name of the branch, if the ref is one.
func (u Update) Branch() (string, bool) { return strings.CutPrefix(u.Ref, branchPrefix) }

// repository gives one name to the spellings that forges take alike.
func repository(escaped string) string {
	return strings.TrimSuffix(strings.TrimSuffix(escaped, "/"), ".git")
}

// inspectGit recognises the requests of git's smart HTTP protocol and of LFS.
func (r *Request) inspectGit(req *http.Request) error {
	if someReading("/**/git-receive-pack", r.Path) {
		r.reads, r.Pushes, r.repository = false, true, repository(path.Dir(strings.TrimSuffix(r.Path, "/")))
		if !isPlain(r.repository, path.Base(r.Path)) {
			return errors.New("servers could differ on which repository it pushes to")
		}
		if err := peek(req, r.readUpdates); err != nil {
			return fmt.Errorf("the refs of the push cannot be read, since %w", err)
		}
		return nil
	}
	if repo, ok := strings.CutSuffix(r.Path, "/info/refs"); ok {
		r.repository = repository(repo)
	} else if repo, ok := strings.CutSuffix(r.Path, "/git-upload-pack"); ok {
		r.repository, r.reads = repository(repo), posts(req, "application/x-git-upload-pack-request")
	} else if repo, rest, ok := strings.Cut(r.Path, "/info/lfs/"); ok {
		r.repository = repository(repo)
		r.storesLFS = (req.Method == http.MethodPost || req.Method == http.MethodPut) &&
			(strings.HasPrefix(rest, "objects/") || rest == "verify" || rest == "locks/verify")
		if rest == "objects/batch" && posts(req, lfsType) {
			operation, ok := member(req, "operation", "objects", "transfers", "ref", "hash_algo")
			r.reads = ok && operation == "download"
		}
	}
	return nil
}

// isPlain reports whether a push has the repository and the last segment of its path where every server finds them.
func isPlain(repository, last string) bool {
	for _, reading := range readings(repository) {
		if strings.HasSuffix(strings.ToLower(path.Clean(reading)), ".git") {
			return false
		}
	}
	return !strings.Contains(readings(last)[1], "/")
}

// readUpdates reads the commands that come before the pack. Before a large push git sends a request with none.
func (r *Request) readUpdates(body io.Reader) error {
	lines := pktline.NewScanner(body)
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			return nil
		}
		command, _, _ := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "\x00")
		switch words := strings.Split(command, " "); {
		case len(words) == 2 && words[0] == "shallow":
		case len(words) == 3 && isObjectID(words[0]) && isObjectID(words[1]) && !strings.Contains(words[2], ".."):
			r.Updates = append(r.Updates, Update{Ref: words[2], Deletes: strings.Trim(words[1], "0") == ""})
		case command == "push-cert":
			return errors.New("it is signed; push with --no-signed")
		default:
			return errors.New("a line is no command of git's")
		}
	}
	return errors.New("their list does not end")
}

func isObjectID(word string) bool {
	return (len(word) == 40 || len(word) == 64) && strings.Trim(word, "0123456789abcdef") == ""
}
