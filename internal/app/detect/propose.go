package detect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Machine says what the default image will offer.
type Machine struct {
	// Has reports whether a program is there, and CanInstall whether Debian's packages can be added.
	Has        func(program string) bool
	CanInstall bool
}

// Proposal is a nestbox.yaml.
type Proposal struct {
	Parts                 []Part
	Image                 string
	Setup, Install, Hosts []string
	Test                  string
}

// Propose returns the settings with which the parts' tests can run offline.
func Propose(parts []Part, machine Machine) Proposal {
	p := Proposal{Parts: parts}
	lacks := func(part Part) bool { return !machine.Has(part.Toolchain.Program) }
	if !machine.CanInstall && slices.ContainsFunc(parts, lacks) {
		// Each of these images is Debian or Ubuntu, so further toolchains can be added to it.
		p.Image = parts[0].Toolchain.Image
	}
	var tests []string
	for _, part := range parts {
		p.Hosts = append(p.Hosts, part.Hosts...)
		p.Install, tests = appendNew(p.Install, part.Install), appendNew(tests, part.Test)
		if tool := part.Toolchain; tool.Image != p.Image && (p.Image != "" || lacks(part)) {
			p.Hosts = append(p.Hosts, HostsOf("apt")...)
			p.Setup = appendNew(p.Setup, fmt.Sprintf("command -v %s || (apt-get update && apt-get install -y %s)",
				tool.Program, tool.Packages))
		}
	}
	slices.Sort(p.Hosts)
	p.Hosts, p.Test = slices.Compact(p.Hosts), strings.Join(tests, " && ")
	return p
}

func appendNew(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// YAML returns the file's text. A string that Go has quoted is one for YAML too.
func (p Proposal) YAML() string {
	var out strings.Builder
	out.WriteString("# What this project needs in nestbox's sandbox. It takes effect once you trust it.\n")
	for _, part := range p.Parts {
		if part.Lock != "" {
			fmt.Fprintf(&out, "# %s, with its dependencies in %q\n", part.Language, part.Lock)
		}
	}
	if p.Image != "" {
		fmt.Fprintf(&out, "sandbox:\n  image: %q\n", p.Image)
	}
	out.WriteString("setup:\n")
	list := func(key, comment string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&out, "  # %s\n  %s:\n", comment, key)
		}
		for _, item := range items {
			out.WriteString("    - " + strconv.Quote(item) + "\n")
		}
	}
	list("commands", "These run once, as root, and what they leave is kept as an image.", p.Setup)
	list("install", "These run in the workspace, and again when a lock file changes.", p.Install)
	list("allow", "Only the commands above reach these hosts.", p.Hosts)
	out.WriteString("  # `nestbox exec --test` runs this, offline.\n")
	if p.Test == "" {
		out.WriteString("  # test_command: make test\n")
	} else {
		fmt.Fprintf(&out, "  test_command: %q\n", p.Test)
	}
	return out.String()
}
