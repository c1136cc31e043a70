// Package completion turns a description of the command line into completion scripts and a man page.
//
// The scripts contain everything that they offer and never call nestbox, so pressing Tab cannot start a run.
package completion

import (
	"embed"
	"io"
	"slices"
	"strings"
	"text/template"
)

// Program describes the command line.
type Program struct {
	Version string
	// Root is nestbox without a command. Its name is empty.
	Root     Command
	Commands []Command
}

// Command is a command with the texts of its help.
type Command struct {
	Name, Summary string
	// Synopsis has a line for each form.
	Synopsis string
	// In Description, lines that are indented keep their layout.
	Description string
	Flags       []Flag
	Arguments   Choices
}

// Flag is a flag with the texts of its help.
type Flag struct {
	// Names have their dashes.
	Names []string
	// Placeholder names the value. It is empty if the next argument is not the flag's value.
	Placeholder string
	// Optional is the value that may follow an = sign, for a flag that also works without one.
	Optional       string
	Usage, Default string
	Repeatable     bool
	// Group is the heading of flags that several commands share.
	Group string
	Value Choices
}

// Note returns what follows the usage text in parentheses, or "".
func (f Flag) Note() string {
	switch {
	case f.Repeatable:
		return "(repeatable)"
	case f.Default != "":
		return "(default: " + f.Default + ")"
	}
	return ""
}

// Choices is what Tab offers for a value or an argument.
type Choices struct {
	Words []string
	// Files, Dirs and Runs offer the names of files, those of directories and the ids of recorded runs.
	Files, Dirs, Runs bool
	// Program says that the arguments are a command line of their own.
	Program bool
}

// Formats lists what Write can write.
func Formats() []string { return []string{"bash", "zsh", "fish", "man"} }

//go:embed *.tmpl
var templates embed.FS

// Write writes the program in one of Formats.
func Write(w io.Writer, format string, p Program) error {
	name := format + ".tmpl"
	parsed, err := template.New(name).Funcs(template.FuncMap{
		"join": strings.Join, "lines": strings.Lines, "hasPrefix": strings.HasPrefix, "trimPrefix": strings.TrimPrefix,
		"sh": quoteSh, "fish": quoteFish, "roff": roff, "paragraphs": paragraphs,
		"all": p.all, "flagsWithValue": p.flagsWithValue, "groups": p.groups, "shared": p.shared,
	}).ParseFS(templates, name)
	if err != nil {
		return err
	}
	return parsed.Execute(w, p)
}

// Sources returns the choices as the scripts' functions take them: each is a word, or a colon and the name of a
// source of words.
func (c Choices) Sources() []string {
	sources := slices.Clone(c.Words)
	offers := map[string]bool{":files": c.Files, ":directories": c.Dirs, ":runs": c.Runs, ":program": c.Program}
	for name, offered := range offers {
		if offered {
			sources = append(sources, name)
		}
	}
	slices.Sort(sources[len(c.Words):])
	return sources
}

func (p Program) all() []Command { return append([]Command{p.Root}, p.Commands...) }

// flagsWithValue returns the flags that consume the next argument, which is then not a command's name.
func (p Program) flagsWithValue() []string {
	var names []string
	for _, command := range p.all() {
		for _, flag := range command.Flags {
			if flag.Placeholder != "" {
				names = append(names, flag.Names...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func quoteSh(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func quoteFish(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'"
}
