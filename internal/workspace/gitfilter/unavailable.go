package gitfilter

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Known is one result of a filter on the host: a file's content and the blob that git has for it. With it git can
// tell that a file is unchanged, and can put it back, although the filter cannot run.
type Known struct {
	// Blob is the object's id, and Sum the SHA-256 of the content, both in hex digits.
	Blob, Sum string
	// Content may be left out. The blob then cannot be checked out.
	Content []byte
}

// KnownName returns the file, from the git directory, that holds what is Known of a path.
func KnownName(path string) string { return "nestbox-filtered-1/" + Sum([]byte(path)) }

// Sum returns the value of Known.Sum for some content.
func Sum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Encode returns the content of that file.
func (k Known) Encode() []byte { return append([]byte(k.Blob+" "+k.Sum+"\n"), k.Content...) }

// unavailable stands in for a filter that cannot run. It gives an answer only where it knows the right one.
type unavailable struct {
	gitDir, name string
	// directions are those in which the real filter changes files.
	directions []string
}

// known returns the zero value for a path of which nothing is known.
func (u *unavailable) known(path string) Known {
	data, _ := os.ReadFile(filepath.Join(u.gitDir, KnownName(path)))
	header, content, _ := bytes.Cut(data, []byte("\n"))
	blob, sum, _ := strings.Cut(string(header), " ")
	return Known{blob, sum, content}
}

func (u *unavailable) clean(path string, content io.Reader) (io.ReadCloser, error) {
	data, err := io.ReadAll(content)
	if err != nil || !slices.Contains(u.directions, Clean) {
		return fromBytes(data), err
	}
	if known := u.known(path); known.Sum == Sum(data) {
		blob, err := git("cat-file", "blob", known.Blob)
		return fromBytes(blob), err
	}
	if callerOnlyCompares(path) {
		return fromBytes(data), nil
	}
	// What is staged already cannot be staged wrongly.
	if staged, err := git("cat-file", "blob", ":0:"+path); err == nil && bytes.Equal(staged, data) {
		return fromBytes(data), nil
	}
	return nil, u.refusal("stage or diff it; leave it out, as with `-- ':!" + path + "'`, and commit it on the host")
}

func (u *unavailable) smudge(path string, content io.Reader) (io.ReadCloser, error) {
	data, err := io.ReadAll(content)
	if err != nil || !slices.Contains(u.directions, Smudge) {
		return fromBytes(data), err
	}
	known := u.known(path)
	if known.Blob == blobID(data, len(known.Blob)) && known.Sum == Sum(known.Content) {
		return fromBytes(known.Content), nil
	}
	return nil, u.refusal("check this version out; do that on the host")
}

func (u *unavailable) refusal(what string) error {
	return fmt.Errorf("the filter %q is a program of the host and cannot run in the sandbox, so git cannot %s",
		u.name, what)
}

// blobID returns the id that git gives to data, in a repository whose ids have that many digits.
func blobID(data []byte, digits int) string {
	hash := sha1.New()
	if digits == 2*sha256.Size {
		hash = sha256.New()
	}
	_, _ = fmt.Fprintf(hash, "blob %d\x00%s", len(data), data)
	return hex.EncodeToString(hash.Sum(nil))
}
