package gitsettings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
)

// carriedKeys returns the keys of a section that change what git does, name no program or file, and hold no secret.
func carriedKeys(section string) string {
	switch section {
	case "core":
		return "filemode symlinks ignorecase precomposeunicode autocrlf eol safecrlf checkroundtripencoding " +
			"whitespace quotepath abbrev commentchar commentstring trustctime checkstat " +
			"sparsecheckout sparsecheckoutcone"
	case "index":
		return "sparse version"
	case "user", "author", "committer":
		return "name email useconfigonly"
	case "commit":
		return "cleanup"
	case "trailer":
		return "key separators where ifexists ifmissing"
	case "i18n":
		return "commitencoding logoutputencoding"
	case "branch":
		return "remote pushremote merge rebase"
	case "remote":
		return "url pushurl fetch tagopt promisor partialclonefilter"
	case "submodule":
		return "url active branch ignore"
	case "merge", "pull":
		return "ff rebase autostash conflictstyle renormalize renames renamelimit directoryrenames log suppressdest"
	case "rebase":
		return "autosquash autostash updaterefs rebasemerges forkpoint"
	case "revert":
		return "reference"
	case "apply":
		return "whitespace ignorewhitespace"
	case "am":
		return "keepcr threeway messageid"
	case "mailinfo":
		return "scissors"
	case "format":
		return "signoff"
	case "status":
		return "showuntrackedfiles"
	}
	return ""
}

// carried returns the configuration file that holds those of the entries which the sandbox gets.
func carried(entries []entry) string {
	var text strings.Builder
	for _, e := range entries {
		// `true` is the usual way to say "keep our side", and no program of the user's.
		keepsOurs := e.section == "merge" && e.key == "driver" && e.value == "true"
		if keepsOurs || slices.Contains(strings.Fields(carriedKeys(e.section)), e.key) {
			fmt.Fprintf(&text, "%s\n\t%s = %s\n", gitconfig.Header(e.section, withoutCredentials(e.subsection)),
				e.key, gitconfig.Quote(withoutCredentials(e.value)))
		}
	}
	return text.String()
}

// withoutCredentials drops a URL's user, password and query. The user of an ssh URL is no secret.
func withoutCredentials(value string) string {
	scheme, rest, isURL := strings.Cut(value, "://")
	if !isURL {
		return value
	}
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(authority, '@')
	if at >= 0 && (scheme != "ssh" || strings.Contains(authority[:at], ":")) {
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}
