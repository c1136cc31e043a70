package hostpackages

import (
	"cmp"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
)

// source is what decides whether an entry of apt's sources can be used.
type source struct {
	uri, signedBy string
	components    []string
}

// sourceFilter keeps the sources that a set-up can reach, since `apt-get update` fails if a single one is refused.
type sourceFilter struct {
	tree
	reachable func(endpoint string) bool
	omitted   []string
}

// addSources adds apt's sources without their comments, and returns the hosts of those that it has left out.
func (t tree) addSources(reachable func(endpoint string) bool) (omitted []string) {
	f := &sourceFilter{tree: t, reachable: reachable}
	names, _ := fs.Glob(os.DirFS(t.root), "etc/apt/sources.list.d/*")
	for _, name := range append(names, "etc/apt/sources.list") {
		var text, kept string
		for line := range strings.Lines(t.read(name)) {
			if !strings.HasPrefix(strings.TrimSpace(line), "#") {
				text += strings.TrimRight(line, " \t\r\n") + "\n"
			}
		}
		switch path.Ext(name) {
		case ".list":
			kept = f.lines(text)
		case ".sources":
			kept = f.stanzas(text)
		}
		if kept != "" {
			t.addFile(name, kept, 0o644)
		}
	}
	slices.Sort(f.omitted)
	return slices.Compact(f.omitted)
}

// lines filters entries of the form "deb [OPTIONS] URI SUITE COMPONENT...".
func (f *sourceFilter) lines(text string) (kept string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		fields, at := strings.Fields(line), 1
		if len(fields) > 1 && strings.HasPrefix(fields[1], "[") {
			at = 1 + slices.IndexFunc(fields, func(field string) bool { return strings.HasSuffix(field, "]") })
		}
		if at == 0 || len(fields) < at+2 {
			continue
		}
		_, signedBy, _ := strings.Cut(strings.Join(fields[:at], " "), "signed-by=")
		fields[at] = f.usable(source{fields[at], signedBy, fields[at+2:]})
		if fields[at] != "" {
			kept += strings.Join(fields, " ") + "\n"
		}
	}
	return kept
}

// stanzas filters entries in the deb822 format.
func (f *sourceFilter) stanzas(text string) (kept string) {
	for stanza := range strings.SplitSeq(text, "\n\n") {
		values, others, name := map[string]string{}, "", ""
		for line := range strings.Lines(strings.Trim(stanza, "\n") + "\n") {
			value := line
			if line[0] != ' ' && line[0] != '\t' {
				name, value, _ = strings.Cut(line, ":")
				name = strings.ToLower(name)
			}
			values[name] += value
			if name != "uris" {
				others += line
			}
		}
		var uris []string
		for uri := range strings.FieldsSeq(values["uris"]) {
			s := source{uri, strings.TrimSpace(values["signed-by"]), strings.Fields(values["components"])}
			if uri = f.usable(s); uri != "" {
				uris = append(uris, uri)
			}
		}
		if len(uris) > 0 {
			kept += "URIs: " + strings.Join(uris, " ") + "\n" + others + "\n"
		}
	}
	return kept
}

// usable returns the URI at which the set-up can reach a source, or "".
func (f *sourceFilter) usable(s source) string {
	if list, isList := strings.CutPrefix(s.uri, "mirror+file:"); isList {
		for line := range strings.Lines(f.read(list)) {
			s.uri, _, _ = strings.Cut(strings.TrimSpace(line), "\t")
			if strings.HasPrefix(s.uri, "http") && f.usable(s) != "" {
				return f.usable(s)
			}
		}
		return ""
	}
	address, err := url.Parse(s.uri)
	if err != nil || address.Hostname() == "" {
		return ""
	}
	for _, uri := range []string{s.uri, s.original(address)} {
		if f.canReach(uri) {
			return uri
		}
	}
	f.omitted = append(f.omitted, address.Hostname())
	return ""
}

// canReach is false for a URI with a credential, which must stay on the machine.
func (f *sourceFilter) canReach(uri string) bool {
	address, err := url.Parse(uri)
	if err != nil || address.User != nil || address.RawQuery != "" {
		return false
	}
	port := map[string]string{"http": "80", "https": "443"}[address.Scheme]
	return port != "" && f.reachable(net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port)))
}

// original returns the distribution's own URI for one of its mirrors, and otherwise "".
func (s source) original(address *url.URL) string {
	official := []string{"main", "contrib", "non-free", "non-free-firmware", "restricted", "universe", "multiverse"}
	foreign := slices.ContainsFunc(s.components, func(name string) bool { return !slices.Contains(official, name) })
	ownKey := strings.Contains(s.signedBy, "/debian-archive-") || strings.Contains(s.signedBy, "/ubuntu-archive-")
	// Launchpad's personal archives end in /ubuntu too.
	if foreign || len(s.components) == 0 || s.signedBy != "" && !ownKey || strings.HasPrefix(address.Host, "ppa.") {
		return ""
	}
	return map[string]string{
		"debian": "http://deb.debian.org/debian", "debian-security": "http://deb.debian.org/debian-security",
		"ubuntu": "http://archive.ubuntu.com/ubuntu", "ubuntu-ports": "http://ports.ubuntu.com/ubuntu-ports",
	}[path.Base(address.Path)]
}
