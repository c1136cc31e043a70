package mask

import (
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
)

// unparsableConfig is shown in place of a git configuration in which secrets cannot be told from the rest.
const unparsableConfig = "# nestbox cannot parse this file, and hides it in case it holds a credential.\n"

// secretKeys are the keys of a git configuration that hold a credential. CI systems leave theirs in extraheader.
var secretKeys = []string{"extraheader", "helper", "*pass", "*password", "*token"}

// scrubGitConfig returns a git configuration without its credentials and comments, and whether the original may hold
// a credential.
func scrubGitConfig(original string) (scrubbed string, secret bool) {
	// Comments can hold credentials, and an unquoted # in a password starts one. So the lines are checked first.
	var text strings.Builder
	for line := range strings.Lines(original) {
		key, _, assigns := strings.Cut(line, "=")
		secret = secret || assigns && isSecretKey(key)
		text.WriteString(withoutUserinfo(line))
	}
	secret = secret || text.String() != original
	sections, err := gitconfig.Parse(text.String())
	if err != nil {
		return unparsableConfig, true
	}
	for i, section := range sections {
		sections[i].Settings = nil
		for _, s := range section.Settings {
			if isSecretKey(s.Key) {
				secret = true
			} else if !assignsSecret(s.Value) {
				value := withoutUserinfo(s.Value)
				secret = secret || value != s.Value
				sections[i].Settings = append(sections[i].Settings, gitconfig.Setting{Key: s.Key, Value: value})
			}
		}
	}
	return gitconfig.Format(sections), secret
}

func isSecretKey(key string) bool {
	return matchesName(strings.ToLower(strings.Trim(key, "#; \t")), secretKeys)
}

// assignsSecret reports whether a value holds text such as "password=", as the script of an alias may.
func assignsSecret(value string) bool {
	parts := strings.Split(value, "=")
	return slices.ContainsFunc(parts[:len(parts)-1], isSecretKey)
}

// withoutUserinfo removes the user and password from the first http URL and the first https URL of a text.
func withoutUserinfo(text string) string {
	for _, scheme := range []string{"http://", "https://"} {
		before, rest, _ := strings.Cut(text, scheme)
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			text = before + scheme + rest[at+1:]
		}
	}
	return text
}
