package dockerfile

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// The limits of a context.
const (
	maxBytes      = 4 << 30
	maxFiles      = 500_000
	maxIgnoreSize = 256 << 10
)

// Build is a Dockerfile with all that it is built from.
type Build struct {
	// Path is where Text was read, and Context is the directory that it copies from. Both are absolute.
	Path, Text, Context string
	Target              string
	Args                map[string]string
	// Trusted, if set, is the Digest that the context must have for a build to start.
	Trusted string
}

// Context is the files that a Build reads, as they were when it was listed.
type Context struct {
	dir   string
	files []entry
}

type entry struct {
	name string
	info fs.FileInfo
	// content is a link's target, or a regular file's hash.
	content string
	secret  bool
}

// ContextFor returns the directory of a Dockerfile, unless what it copies is only in root.
func ContextFor(dockerfile, text, root string) string {
	missing := func(dir string) (n int) {
		for _, source := range parse(text).sources() {
			if found, _ := fs.Glob(os.DirFS(dir), path.Join(".", path.Clean("/"+source))); found == nil {
				n++
			}
		}
		return n
	}
	if dir := filepath.Dir(dockerfile); missing(dir) <= missing(root) {
		return dir
	}
	return root
}

var errLinkedSource = errors.New("a source is reached through a link")

// List reads the files that the Dockerfile names and .dockerignore does not. It follows no link. Files for whose path
// isSecret holds never reach the engine.
func (b Build) List(ctx context.Context, isSecret func(path string) bool) (*Context, error) {
	c := &Context{dir: b.Context}
	root, err := os.OpenRoot(b.Context)
	if err != nil {
		return nil, fmt.Errorf("cannot read the build context of %s: %w", b.Path, err)
	}
	defer root.Close()
	ignored, err := b.readIgnore(root)
	if err != nil {
		return nil, err
	}
	w := walk{root: root, ignored: ignored, sources: splitSources(parse(b.Text).sources())}
	if c.files, err = w.run(ctx); errors.Is(err, errLinkedSource) {
		w.sources = [][]string{nil}
		c.files, err = w.run(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the build context of %s: %w; leave files out with a .dockerignore",
			b.Path, err)
	}
	for i, file := range c.files {
		c.files[i].secret = isSecret != nil && isSecret(filepath.Join(c.dir, file.name))
	}
	return c, nil
}

// readIgnore prefers the Dockerfile's own file, as BuildKit does.
func (b Build) readIgnore(root *os.Root) (*patternmatcher.PatternMatcher, error) {
	name := ".dockerignore"
	if beside, err := os.OpenRoot(filepath.Dir(b.Path)); err == nil {
		defer beside.Close()
		if _, err := beside.Lstat(filepath.Base(b.Path) + name); err == nil {
			root, name = beside, filepath.Base(b.Path)+name
		}
	}
	patterns, err := readPatterns(root, name)
	var matcher *patternmatcher.PatternMatcher
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		matcher, err = patternmatcher.New(patterns)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", filepath.Join(root.Name(), name), err)
	}
	return matcher, nil
}

func readPatterns(root *os.Root, name string) ([]string, error) {
	file, err := openRegular(root, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxIgnoreSize+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxIgnoreSize {
		return nil, fmt.Errorf("it is larger than %d KiB, which is the limit", maxIgnoreSize>>10)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	return ignorefile.ReadAll(strings.NewReader(text))
}

// openRegular does not wait for the writer of a FIFO.
func openRegular(root *os.Root, name string) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", name), file.Close())
	}
	return file, nil
}

// splitSources returns each glob's elements, up to the first whose meaning only the engine knows.
func splitSources(globs []string) (sources [][]string) {
	isOpen := func(element string) bool { return element == "**" || strings.Contains(element, "$") }
	for _, glob := range globs {
		elements := strings.FieldsFunc(path.Clean("/"+glob), func(r rune) bool { return r == '/' })
		if i := slices.IndexFunc(elements, isOpen); i >= 0 {
			elements = elements[:i]
		}
		sources = append(sources, elements)
	}
	return sources
}

type walk struct {
	root    *os.Root
	ignored *patternmatcher.PatternMatcher
	sources [][]string
}

func (w walk) run(ctx context.Context) (files []entry, err error) {
	var size int64
	err = fs.WalkDir(w.root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		wanted, err := w.wants(name, d)
		if !wanted || err != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		size += info.Size()
		if size > maxBytes || len(files) == maxFiles {
			return fmt.Errorf("it is over the limit of %d GiB or %d files", maxBytes>>30, maxFiles)
		}
		files = append(files, entry{name: name, info: info})
		return ctx.Err()
	})
	for i := 0; i < len(files) && err == nil; i++ {
		if files[i].content, err = read(w.root, files[i], io.Discard); err == nil {
			err = ctx.Err()
		}
	}
	return files, err
}

// wants reports whether a file belongs to the context. Its error is fs.SkipDir where nothing below does.
func (w walk) wants(name string, d fs.DirEntry) (bool, error) {
	elements := strings.Split(name, "/")
	var below, towards bool
	for _, source := range w.sources {
		n := min(len(source), len(elements))
		if match, _ := path.Match(path.Join(source[:n]...), path.Join(elements[:n]...)); match {
			below, towards = below || len(source) <= len(elements), towards || len(source) >= len(elements)
		}
	}
	ignored, err := w.ignored.MatchesOrParentMatches(name)
	switch {
	case err != nil:
		return false, err
	case d.IsDir() && (!below && !towards || ignored && !w.ignored.Exclusions()):
		return false, fs.SkipDir
	case ignored:
		return false, nil
	case d.Type() == fs.ModeSymlink && towards:
		return false, errLinkedSource
	}
	return d.IsDir() || below && d.Type()&^fs.ModeSymlink == 0, nil
}

// read copies a regular file to out, and returns what stands for an entry's content.
func read(root *os.Root, e entry, out io.Writer) (string, error) {
	switch e.info.Mode().Type() {
	case fs.ModeDir:
		return "", nil
	case fs.ModeSymlink:
		return root.Readlink(e.name)
	}
	file, err := openRegular(root, e.name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// A link put in the file's place since it was listed could lead to a secret.
	if now, err := file.Stat(); err != nil || !os.SameFile(now, e.info) {
		return "", fmt.Errorf("%s was replaced while it was read", e.name)
	}
	hash := sha256.New()
	_, err = io.CopyN(io.MultiWriter(hash, out), file, e.info.Size())
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// Digest covers every file, so it does not depend on which are secrets.
func (c *Context) Digest() string { return c.digest(true) }

func (c *Context) digest(withSecrets bool) string {
	hash := sha256.New()
	for _, file := range c.files {
		if withSecrets || !file.secret {
			_, _ = fmt.Fprintf(hash, "%q %v %q\n", file.name, file.info.Mode(), file.content)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Secrets returns the names of the files that are left out.
func (c *Context) Secrets() (names []string) {
	for _, file := range c.files {
		if file.secret && !file.info.IsDir() {
			names = append(names, file.name)
		}
	}
	return names
}
