package gitsync

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// config is what the repository's own configuration says. Included files are not read.
type config struct {
	// lent is the text that a lent directory gets.
	lent         string
	bare, sparse bool
	// idLength is that of an object's name, in hex digits.
	idLength int
}

// setting has its section and key in lower case.
type setting struct{ section, subsection, key, value string }

func (s setting) on() bool {
	return !slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(s.value))
}

// lentKeys returns the keys of a section that change what git does, name no program and hold no secret.
func lentKeys(section string) string {
	switch section {
	case "core":
		return "repositoryformatversion filemode symlinks ignorecase precomposeunicode autocrlf eol safecrlf whitespace quotepath " +
			"abbrev commentchar trustctime checkstat sparsecheckout sparsecheckoutcone"
	case "extensions":
		return "objectformat"
	case "index":
		return "sparse version"
	case "user", "author", "committer":
		return "name email"
	case "branch":
		return "remote pushremote merge rebase"
	case "remote":
		return "url pushurl fetch tagopt"
	case "submodule":
		return "url active branch ignore"
	case "merge", "pull":
		return "ff rebase conflictstyle renormalize"
	case "rebase":
		return "autosquash autostash"
	case "status":
		return "showuntrackedfiles"
	case "i18n":
		return "commitencoding logoutputencoding"
	case "filter":
		// Without its program a required filter fails, which beats committing what it would have encrypted.
		return "required"
	}
	return ""
}

func (r *Repo) readConfig() error {
	settings, err := readSettings(r.common, "config")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(settings, func(s setting) bool { return s.section == "extensions" && s.key == "worktreeconfig" && s.on() }) {
		own, err := readSettings(r.gitDir, "config.worktree")
		if err != nil {
			return err
		}
		settings = append(settings, own...)
	}
	r.config.idLength = 40
	var text strings.Builder
	for _, s := range settings {
		if err := r.config.note(s); err != nil {
			return err
		}
		if slices.Contains(strings.Fields(lentKeys(s.section)), s.key) {
			text.WriteString(s.lent())
		}
	}
	r.config.lent = text.String() + "[core]\n\tbare = false\n\tlogallrefupdates = true\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
	return nil
}

func (c *config) note(s setting) error {
	switch name := s.section + "." + s.key; name {
	case "core.bare":
		c.bare = s.on()
	case "core.sparsecheckout":
		c.sparse = s.on()
	case "extensions.objectformat":
		if s.value == "sha256" {
			c.idLength = 64
		}
	case "extensions.refstorage":
		if s.value != "files" {
			return fmt.Errorf("the repository keeps its refs in the format %q; convert it with `git refs migrate --ref-format=files`", s.value)
		}
	case "extensions.partialclone", "remote.promisor":
		if s.on() {
			return errors.New("the repository is a partial clone, in which new commits cannot be checked; clone it without --filter")
		}
	case "extensions.worktreeconfig", "extensions.preciousobjects", "extensions.relativeworktrees", "extensions.noop":
	default:
		if s.section == "extensions" {
			return fmt.Errorf("the repository uses %s, which nestbox does not know", name)
		}
	}
	return nil
}

// lent returns the setting as a section of its own.
func (s setting) lent() string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	header := s.section
	if s.subsection != "" {
		header += ` "` + quote(withoutCredentials(s.subsection)) + `"`
	}
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", header, s.key, quote(withoutCredentials(s.value)))
}

// withoutCredentials drops a URL's user, password and query. The user of an ssh URL is no secret.
func withoutCredentials(value string) string {
	scheme, rest, isURL := strings.Cut(value, "://")
	if !isURL {
		return value
	}
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 && (scheme != "ssh" || strings.Contains(authority[:at], ":")) {
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}

func readSettings(dir, name string) ([]setting, error) {
	data, err := readFile(dir, name, 16*maxSmallFile)
	if err != nil {
		return nil, ifThere(err)
	}
	var settings []setting
	var at setting
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n") + "\n"
	for {
		switch text = strings.TrimLeft(text, " \t\r\n"); {
		case text == "":
			return settings, nil
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			var header string
			header, text = scanValue(text[1:], "]")
			end := strings.IndexAny(header+" ", " \t.")
			at.section, at.subsection = strings.ToLower(header[:end]), strings.TrimLeft(header[min(end+1, len(header)):], " \t")
		default:
			end := strings.IndexAny(text+"\n", "= \t\n#;")
			at.key, at.value, text = strings.ToLower(text[:end]), "true", strings.TrimLeft(text[end:], " \t")
			if rest, assigned := strings.CutPrefix(text, "="); assigned {
				at.value, text = scanValue(strings.TrimLeft(rest, " \t"), "\n")
			}
			settings = append(settings, at)
		}
	}
}

// scanValue undoes git's quotes and escapes, up to a comment or an unquoted end.
func scanValue(text, end string) (value, rest string) {
	var out []byte
	kept, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			if at := strings.IndexByte("ntb", text[i]); at >= 0 {
				out = append(out, "\n\t\b"[at])
			} else if text[i] != '\n' {
				out = append(out, text[i])
			}
			kept = len(out)
		case c == '"':
			quoted = !quoted
		case !quoted && c == end[0]:
			return string(out[:kept]), text[i+1:]
		case !quoted && (c == '#' || c == ';'):
			return string(out[:kept]), text[i:]
		default:
			if out = append(out, c); quoted || c != ' ' && c != '\t' {
				kept = len(out)
			}
		}
	}
	return string(out[:kept]), ""
}
