// Package attach reads the files, directories and pictures that the user names in a message. A container reads them, so
// the model gets what its own commands would see, and no more.
package attach

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/textfile"
)

const (
	// maxPaths bounds the paths of one message that are looked at.
	maxPaths = 200
	// maxFile and maxAll bound the bytes of one file or listing, and of all.
	maxFile = 128 << 10
	maxAll  = 1 << 20
	// overlap is read beyond maxFile, so that a secret which lies across the cut is whole when it is redacted.
	overlap = 16 << 10
)

// script prints two fields for each path, each ended by a NUL: its kind, and its content in base64.
const script = `for p in %s; do
  if [ ! -e "$p" ]; then printf 'missing\0'
  elif [ ! -r "$p" ]; then printf 'unreadable\0'
  elif [ -d "$p" ]; then printf 'directory\0'; ls -Ap "$p/" | head -c %d | base64
  elif [ ! -f "$p" ]; then printf 'unreadable\0'
  elif view_image "$p" >/dev/null 2>&1; then printf 'picture\0'
  else printf 'file\0'; head -c %[2]d "$p" | base64
  fi
  printf '\0'
done`

// Reader reads attachments for one agent.
type Reader struct {
	// Peek runs a script in the sandbox, and returns the pictures that it shows.
	Peek func(ctx context.Context, script string, stdout io.Writer) ([]agent.Image, error)
	// Masked reports whether a path is that of a masked file.
	Masked func(path string) bool
	Redact func(string) string
	Warn   func(string)
}

// Attached is what goes with a message.
type Attached struct {
	// Text begins with an empty line, unless it is empty.
	Text   string
	Paths  []string
	Images []agent.Image
}

// Read leaves out, with a warning, each path that the model cannot have. A bare word that names nothing gets none,
// since it may be no path at all.
func (r Reader) Read(ctx context.Context, paths []string) (a Attached, err error) {
	paths, words := r.quote(paths)
	if len(paths) == 0 {
		return a, nil
	}
	var printed bytes.Buffer
	a.Images, err = r.Peek(ctx, fmt.Sprintf(script, strings.Join(words, " "), maxFile+overlap), &printed)
	if err != nil {
		return a, err
	}
	fields := strings.Split(printed.String(), "\x00")
	if len(fields) != 2*len(paths)+1 {
		return a, errors.New("the sandbox could not read the attached files; name them without the @")
	}
	for i, path := range paths {
		text, err := r.describe(path, fields[2*i], fields[2*i+1])
		if err == nil && len(a.Text)+len(text) > maxAll {
			err = fmt.Errorf("a message may have %d MiB of attachments", maxAll>>20)
		}
		if err == nil {
			a.Text, a.Paths = a.Text+"\n\n"+text, append(a.Paths, path)
		} else if !errors.Is(err, errMissing) || strings.ContainsAny(path, "/.") {
			r.Warn(fmt.Sprintf("@%s is not attached: %v", path, err))
		}
	}
	return a, nil
}

// quote returns the paths that are worth a look, each once, and the same as words of the script.
func (r Reader) quote(all []string) (paths, words []string) {
	for _, path := range all {
		// No program may take it for a flag.
		relative := ""
		if !strings.HasPrefix(path, "/") {
			relative = "./"
		}
		word, err := syntax.Quote(relative+path, syntax.LangBash)
		switch {
		case err != nil || path == "" || slices.Contains(paths, path):
		case len(paths) == maxPaths:
			r.Warn(fmt.Sprintf("a message may name %d paths, so those from @%s on are not attached", maxPaths, path))
			return paths, words
		case r.Masked(path):
			r.Warn(fmt.Sprintf("@%s is not attached: it is masked as a secret; --unmask shows it to the model", path))
		default:
			paths, words = append(paths, path), append(words, word)
		}
	}
	return paths, words
}

var errMissing = errors.New("the sandbox has no such file; one from outside the workspace needs --mount")

func (r Reader) describe(path, kind, encoded string) (string, error) {
	switch kind {
	case "missing":
		return "", errMissing
	case "unreadable":
		return "", errors.New("it is not a regular file that commands can read")
	case "picture":
		return fmt.Sprintf("[The user has attached the picture %q.]", path), nil
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", err
	}
	text, err := textfile.DecodeLossy(data)
	if err != nil {
		return "", errors.New("it is not text, nor a picture that can be shown")
	}
	text, more := r.Redact(textfile.Plain(text)), ""
	if len(data) > maxFile {
		// Of a text that has shrunk in decoding, the end goes all the same.
		keep := len(text) * maxFile / len(data)
		text, more = strings.ToValidUTF8(text[:keep], ""), ", of which this is only the beginning"
		r.Warn(fmt.Sprintf("only the first %d KiB of @%s are attached", maxFile>>10, path))
	}
	if text == "" {
		return fmt.Sprintf("[The user has attached the %s %q, which is empty or masked.]", kind, path), nil
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fmt.Sprintf("[The user has attached the %s %q%s.]\n%s\n%s\n%[4]s",
		kind, path, more, fence, strings.TrimSuffix(text, "\n")), nil
}
