package gitsettings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
)

// refusingDriver stands in for a merge driver of the user's. Without it git would merge the file as text.
const refusingDriver = "echo nestbox: %P: 'its merge driver is a program of the host and cannot run in the sandbox, " +
	"so the file holds only our side; merge it by hand, or on the host' >&2; exit 1"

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
		return "ff rebase autostash conflictstyle renormalize renames renamelimit directoryrenames log suppressdest " +
			"default driver recursive"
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
		if slices.Contains(strings.Fields(carriedKeys(e.section)), e.key) {
			e = portable(e)
			fmt.Fprintf(&text, "%s\n\t%s = %s\n", gitconfig.Header(e.section, withoutCredentials(e.subsection)),
				e.key, gitconfig.Quote(withoutCredentials(e.value)))
		}
	}
	return text.String()
}

// portable returns a setting in a form that needs no program of the host, and that the older git of an image accepts.
func portable(e entry) entry {
	switch {
	case e.key == "driver" && keepsOurSide(e.value):
		e.value = "true"
	case e.key == "driver":
		e.value = refusingDriver
	case e.key == "conflictstyle" && e.value == "zdiff3":
		// Git before 2.35 dies of it.
		e.value = "diff3"
	case e.key == "commentchar" && len(e.value) > 1 && !strings.EqualFold(e.value, "auto"):
		// Git before 2.45 dies of it, and ignores this other name for the setting.
		e.key = "commentstring"
	}
	return e
}

// keepsOurSide recognises the merge drivers that succeed and do nothing.
func keepsOurSide(command string) bool {
	return slices.Contains([]string{"true", "/bin/true", "/usr/bin/true", "exit 0", ":"}, strings.TrimSpace(command))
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
