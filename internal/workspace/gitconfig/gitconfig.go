// Package gitconfig reads and writes git's configuration files, without running git. It does not follow includes.
//
// The parser is go-git's, gcfg. It is called directly because go-git's plumbing/format/config loses the order of
// settings, and reads a key without a value, which is true, like one with an empty value, which is false.
package gitconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/gcfg"
)

// Section is one header of a file and the settings below it. Names and keys are spelled as in the file, and git
// compares them without regard to case.
type Section struct {
	Name, Subsection string
	Settings         []Setting
}

// Setting is a key and its value. A key that stands alone has the value "true".
type Setting struct{ Key, Value string }

// Bool returns the value as a boolean. Anything that git does not take for false is true.
func (s Setting) Bool() bool {
	return !slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(s.Value))
}

// Parse returns the sections of a file, in order.
func Parse(text string) ([]Section, error) {
	var sections []Section
	add := func(name, subsection, key, value string, alone bool) error {
		if strings.Contains(subsection, "\n") {
			return fmt.Errorf("the header of section %s spans two lines", name)
		}
		if key == "" {
			sections = append(sections, Section{Name: narrow(name), Subsection: narrow(subsection)})
			return nil
		}
		if alone {
			value = "true"
		}
		last := &sections[len(sections)-1]
		last.Settings = append(last.Settings, Setting{narrow(key), narrow(value)})
		return nil
	}
	if err := gcfg.ReadWithCallback(strings.NewReader(normalize(text)), add); err != nil {
		return nil, err
	}
	return sections, nil
}

// Get returns the last setting of a key in a section that has no subsection. That is the one that git uses.
func Get(sections []Section, name, key string) (setting Setting, found bool) {
	for _, section := range sections {
		for _, s := range section.Settings {
			if strings.EqualFold(section.Name, name) && section.Subsection == "" && strings.EqualFold(s.Key, key) {
				setting, found = s, true
			}
		}
	}
	return setting, found
}

// Format returns the text of a file, laid out as `git config` writes one.
func Format(sections []Section) string {
	var text strings.Builder
	for _, section := range sections {
		text.WriteString(Header(section.Name, section.Subsection) + "\n")
		for _, s := range section.Settings {
			value := Quote(s.Value)
			if !strings.ContainsAny(s.Value, "#;\r") && strings.Trim(s.Value, " ") == s.Value {
				value = value[1 : len(value)-1]
			}
			fmt.Fprintf(&text, "\t%s = %s\n", s.Key, value)
		}
	}
	return text.String()
}

// Header returns the line that starts a section, without a line break.
func Header(name, subsection string) string {
	if subsection == "" {
		return "[" + name + "]"
	}
	return "[" + name + ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(subsection) + `"]`
}

// Quote returns a value in double quotes.
func Quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`).Replace(value) + `"`
}

// syntax matches a header, a value with its "=", or a comment. It is compiled on first use, because every container
// pays for the init of every package.
var syntax = sync.OnceValue(func() *regexp.Regexp {
	const (
		quoted  = `(?:\\(?s:.)|[^"\\\n])*`
		header  = `\[([\w-]+)(?:\.([\w.-]+))?(?:[ \t]+"(` + quoted + `)")?\]`
		value   = `=(?:\\(?s:.)|"` + quoted + `"|[^"\\\n#;])*`
		comment = `[#;].*`
	)
	return regexp.MustCompile(header + "|" + value + "|" + comment)
})

// normalize rewrites what git accepts and gcfg rejects or misreads: a byte order mark, CRLF, text that is not UTF-8,
// continuation lines, the headers [name.subsection] and [name ""], and a setting on the line of its header.
func normalize(text string) string {
	text = widen(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")) + "\n"
	joinLines := strings.NewReplacer(`\\`, `\\`, "\\\n", "")
	return syntax().ReplaceAllStringFunc(text, func(token string) string {
		switch token[0] {
		case '=':
			return joinLines.Replace(token)
		case '[':
			parts := syntax().FindStringSubmatch(token)
			name, dotted, subsection := parts[1], strings.ToLower(parts[2]), parts[3]
			if dotted != "" && subsection != "" {
				dotted += "."
			}
			if dotted+subsection == "" {
				return "[" + name + "]\n"
			}
			return "[" + name + ` "` + dotted + subsection + "\"]\n"
		}
		return ""
	})
}

// widen turns each byte into a rune, which makes any text valid UTF-8. narrow turns them back.
func widen(text string) string {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

func narrow(text string) string {
	out := make([]byte, 0, len(text))
	for _, r := range text {
		out = append(out, byte(r))
	}
	return string(out)
}
