package completion

import (
	"slices"
	"strings"
)

// group is a heading of the man page, so that a flag of many commands is explained once.
type group struct {
	Name  string
	Flags []Flag
}

func (p Program) groups() []group {
	var groups []group
	for _, command := range p.all() {
		for _, flag := range command.Flags {
			if flag.Group == "" {
				continue
			}
			at := slices.IndexFunc(groups, func(g group) bool { return g.Name == flag.Group })
			if at < 0 {
				at, groups = len(groups), append(groups, group{Name: flag.Group})
			}
			flags := groups[at].Flags
			if known := slices.IndexFunc(flags, flag.is); known < 0 {
				groups[at].Flags = append(groups[at].Flags, flag)
			} else if len(flag.Default) > len(flags[known].Default) {
				// The longer text names a command's exception too.
				flags[known].Default = flag.Default
			}
		}
	}
	return groups
}

func (f Flag) is(other Flag) bool { return f.Names[0] == other.Names[0] }

// shared lists the grouped flags of a command: by the group's name if it has the whole group, else one by one.
func (p Program) shared(command Command) []string {
	var names []string
	for _, group := range p.groups() {
		var taken []string
		for _, flag := range group.Flags {
			if slices.ContainsFunc(command.Flags, flag.is) {
				taken = append(taken, flag.Names[0])
			}
		}
		if len(taken) == len(group.Flags) {
			name, _, _ := strings.Cut(group.Name, " (")
			taken = []string{name}
		}
		names = append(names, taken...)
	}
	return names
}

// roff escapes one line. Dashes and quotes stay ASCII, so that an example can be pasted into a shell.
func roff(line string) string {
	line = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`).
		Replace(strings.TrimSpace(line))
	if strings.HasPrefix(line, ".") {
		return `\&` + line
	}
	return line
}

// paragraphs typesets a description, with its indented lines as examples.
func paragraphs(text string) string {
	var out []string
	inExample := false
	for line := range strings.SplitSeq(strings.TrimSpace(text)+"\n", "\n") {
		indented := strings.HasPrefix(line, " ")
		if indented && !inExample {
			out = append(out, ".RS 2", ".nf")
		} else if !indented && inExample {
			out = append(out, ".fi", ".RE")
		}
		inExample = indented
		if line == "" {
			out = append(out, ".PP")
		} else {
			out = append(out, roff(line))
		}
	}
	return strings.Join(out[:len(out)-1], "\n")
}
