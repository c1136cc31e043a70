package inject

import (
	"crypto/sha256"
	"math/rand/v2"
	"strings"
)

const (
	// shortestPlaceholder keeps the part after the prefix from occurring in a header by chance.
	shortestPlaceholder = 16
	// mark tells a person who sees a placeholder what it is.
	mark = "nestbox"

	hexDigits    = "0123456789abcdef"
	alphanumeric = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
)

// knownPrefix returns the start of a value that says only who issued it. Tools check it, so a placeholder keeps it.
// Nothing is guessed, since the start of a password is a secret too.
func knownPrefix(value string) string {
	// Where one begins another, the longer is first.
	const prefixes = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glcbt- npm_ pypi- rubygems_ hf_ dckr_pat_ " +
		"sk-ant-api03- sk-ant-oat01- sk-ant- sk-proj- sk-or-v1- sk- sk_live_ sk_test_ rk_live_ rk_test_ gsk_ xai- " +
		"xoxb- xoxp- xapp- AIza ya29. dop_v1_ lin_api_ ntn_ sntrys_ hvs. ATATT eyJ"
	for prefix := range strings.FieldsSeq(prefixes) {
		if strings.HasPrefix(value, prefix) {
			return prefix
		}
	}
	return ""
}

// placeholderFor returns a text with the shape of a value: its known prefix, its length, its kind of characters, and
// the separators of a UUID, a JWT or USER:PASSWORD. It depends on nothing else of the value, and not on the run, so
// a placeholder that a command has written to a file still works in the next run.
func placeholderFor(name, value string) string {
	prefix := knownPrefix(value)
	rest := value[len(prefix):]
	alphabet, separators, start := alphanumeric, ":", mark
	switch {
	case len(rest) >= shortestPlaceholder && strings.Trim(rest, hexDigits+"-") == "":
		alphabet, separators, start = hexDigits, "-", ""
	case prefix == "eyJ":
		separators = "."
	}
	random := rand.NewChaCha8(sha256.Sum256([]byte(name)))
	text := make([]byte, max(len(rest), shortestPlaceholder))
	for i := range text {
		switch {
		case i < len(rest) && strings.IndexByte(separators, rest[i]) >= 0:
			text[i] = rest[i]
		case i < len(start):
			text[i] = start[i]
		default:
			text[i] = alphabet[random.Uint64()%uint64(len(alphabet))]
		}
	}
	return prefix + string(text)
}
