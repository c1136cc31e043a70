package slash

import (
	"slices"
	"strings"
	"unicode"
)

// Mentions returns the paths that a text names as @path, @"a path" or @a\ path, each once.
func Mentions(text string) []string {
	var paths []string
	seen := map[string]bool{"": true}
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "@")
		if !found {
			return paths
		}
		at := len(text) - len(rest) + len(before)
		rest = after
		// In an address, a version or a hunk's header, the sign follows a letter, a digit or itself.
		if at > 0 && (isWordByte(text[at-1]) || slices.Contains([]byte("@`/\\\"'"), text[at-1])) {
			continue
		}
		var path string
		if path, rest = mention(after); !seen[path] {
			seen[path], paths = true, append(paths, path)
		}
	}
}

func isWordByte(b byte) bool {
	return b < 0x80 && (unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)))
}

// mention reads the path at the start of a text. The punctuation of the sentence around it is left out.
func mention(text string) (path, rest string) {
	if inside, quoted := strings.CutPrefix(text, `"`); quoted {
		path, rest, closed := strings.Cut(inside, `"`)
		if !closed || strings.Contains(path, "\n") {
			return "", inside
		}
		return path, rest
	}
	end := wordEnd(text)
	path = strings.TrimRight(text[:end], ",;:!?)'\"")
	if sentence := strings.TrimRight(path, ".)"); sentence != "" && !strings.HasSuffix(sentence, "/") {
		path = sentence
	}
	// A hunk's header, or a decorator's call.
	if strings.Trim(path, "@") == "" || strings.Count(path, "(") > strings.Count(path, ")") {
		path = ""
	}
	return strings.ReplaceAll(path, `\ `, " "), text[end:]
}

// wordEnd returns the length of the word at the start of a text. A space after a backslash is a part of it.
func wordEnd(text string) int {
	for at, r := range text {
		escaped := r == ' ' && at > 0 && text[at-1] == '\\'
		if unicode.IsSpace(r) && !escaped || strings.ContainsRune("，。、；：！？", r) {
			return at
		}
	}
	return len(text)
}
