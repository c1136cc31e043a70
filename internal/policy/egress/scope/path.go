package scope

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// normalize resolves the dot segments and doubled slashes of an escaped path. It fails for one whose directory would
// still depend on the server.
func normalize(escaped string) (string, error) {
	clean := path.Clean("/" + escaped)
	if strings.HasSuffix(escaped, "/") && clean != "/" {
		clean += "/"
	}
	decoded, err := url.PathUnescape(clean)
	switch lower := strings.ToLower(decoded); {
	case err != nil || !utf8.ValidString(decoded) || strings.ContainsFunc(decoded, unicode.IsControl):
		return "", errors.New("it has a control character or an invalid escape")
	case strings.Contains(decoded, `\`):
		return "", errors.New("it has a backslash")
	case slices.ContainsFunc([]string{"%2e", "%2f", "%5c", "%25"}, func(e string) bool {
		return strings.Contains(lower, e)
	}):
		return "", errors.New("it is escaped twice")
	}
	for segment := range strings.SplitSeq(withoutParameters(decoded), "/") {
		if segment == "." || segment == ".." {
			return "", errors.New("it has a disguised dot segment")
		}
	}
	return clean, nil
}

// readings are the ways in which servers decode a normalised path: with %2F as part of a name, with it as a slash,
// and without what follows a semicolon in each segment.
func readings(escaped string) [3]string {
	segments := strings.Split(escaped, "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment)
		// npm escapes the slash of @scope/name, and registries take both forms alike.
		if !strings.HasPrefix(segment, "@") || strings.Count(segments[i], "/") > 1 {
			segments[i] = strings.ReplaceAll(segments[i], "/", "%2F")
		}
	}
	decoded, _ := url.PathUnescape(escaped)
	return [3]string{strings.Join(segments, "/"), decoded, withoutParameters(decoded)}
}

func withoutParameters(decoded string) string {
	segments := strings.Split(decoded, "/")
	for i, segment := range segments {
		segments[i], _, _ = strings.Cut(segment, ";")
	}
	return strings.Join(segments, "/")
}

// everyReading reports whether a path matches however it is decoded. An empty glob matches all.
func everyReading(glob, escaped string) bool {
	globs, paths := readings(glob), readings(escaped)
	return glob == "" || slices.EqualFunc(globs[:], paths[:], match)
}

// someReading is for rules that deny, so it also disregards case and a final slash, and takes /a to be in /a/*.
func someReading(glob, escaped string) bool {
	globs := readings(glob)
	for i, reading := range readings(escaped) {
		pattern, name := strings.ToLower(globs[i]), path.Clean("/"+strings.ToLower(reading))
		if glob == "" || match(pattern, name) || match(pattern, name+"/") {
			return true
		}
	}
	return false
}

// match lets a * stand for any text within a segment. At the end of the glob, or as /**/, it also crosses slashes.
func match(glob, name string) bool {
	glob = strings.NewReplacer(`?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`).Replace(glob)
	stem := strings.TrimRight(glob, "*")
	if stem == glob {
		return doublestar.MatchUnvalidated(glob, name)
	}
	return doublestar.MatchUnvalidated(stem+"*", name) || doublestar.MatchUnvalidated(stem+"*/**", name)
}

func checkGlob(glob string) error {
	if glob == "" {
		return nil
	}
	if strings.ContainsAny(glob, "?#") {
		return errors.New("a rule does not look at the query. Leave it out")
	}
	clean, err := normalize(glob)
	if err != nil {
		return errors.New("the path is ambiguous: " + err.Error())
	}
	if clean != glob {
		return errors.New("a path has no dot segments or doubled slashes. Write " + clean)
	}
	return nil
}

// globCovers reports whether glob matches all that other does, where that is plain to see.
func globCovers(glob, other string) bool {
	stem, open := strings.CutSuffix(glob, "*")
	return glob == "" || glob == other || open && !strings.Contains(stem, "*") && strings.HasPrefix(other, stem)
}

// globFor escapes what would end a rule, or the quotes around it.
func globFor(escaped string) string {
	return strings.NewReplacer(",", "%2C", "'", "%27").Replace(escaped)
}
