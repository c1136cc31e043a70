// Package hint tells the user why a command that works on their machine has failed in the sandbox, and which flag
// helps. It goes by the end of the command's output, which is not trusted: that can choose among fixed texts, and have
// the name of a program looked up on the user's PATH. Where there is a way round without a flag, it tells the model.
package hint

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// maxLookUps bounds the programs that one run can have looked up.
const maxLookUps = 64

// Adviser gives the hints of one run, each of them once. It is safe for concurrent use. A nil Adviser gives none.
type Adviser struct {
	// Machine is nil unless commands run this machine's programs.
	Machine Machine
	// AsRoot is set if commands run as uid 0.
	AsRoot bool

	mu       sync.Mutex
	given    []string
	lookedUp []string
}

// Machine finds what the user can run and commands do not see.
type Machine interface {
	AbsentProgram(name string) (Absent, bool)
	// AbsentInterpreter looks at the workspace's virtual environments.
	AbsentInterpreter() (Absent, bool)
}

// Absent is a program at that Path of the machine. Mount is the directory to mount for it, or "" if sharing the user's
// tools does that.
type Absent struct{ Path, Mount string }

// Command is what is known of a command that has ended.
type Command struct {
	Failed bool
	// Output is the end of what it has printed.
	Output string
	// Env holds the variables that the user has given it.
	Env []string
	// Refused lists the flags that would have allowed the hosts which it did not reach.
	Refused []string
}

// Advise returns the hints for a command that the user has not had yet.
func (a *Adviser) Advise(c Command) (hints []string) {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, text := range slices.Concat(a.onPrograms(c), a.onRoot(c), onPackages(c)) {
		if !slices.Contains(a.given, text) {
			a.given, hints = append(a.given, text), append(hints, text)
		}
	}
	return hints
}

// onPrograms does not ask whether the command has failed, since a pipeline or a script hides that.
func (a *Adviser) onPrograms(c Command) (hints []string) {
	if a.Machine == nil {
		return nil
	}
	for line := range strings.Lines(c.Output) {
		name, ok := missingProgram(strings.TrimSpace(line))
		if !ok || slices.Contains(a.lookedUp, name) || len(a.lookedUp) >= maxLookUps {
			continue
		}
		a.lookedUp = append(a.lookedUp, name)
		if !strings.Contains(name, "bin/") {
			if found, ok := a.Machine.AbsentProgram(name); ok {
				hints = append(hints, fmt.Sprintf("commands do not see your %s; %s", found.Path, remedy(found, true)))
			}
		} else if found, ok := a.Machine.AbsentInterpreter(); ok {
			hints = append(hints, fmt.Sprintf("a virtual environment in the workspace needs %q, which commands "+
				"do not see; %s", found.Path, remedy(found, false)))
		}
	}
	return hints
}

func remedy(found Absent, onPath bool) string {
	switch {
	case found.Mount == "":
		return "--share-tools, or sandbox.share_tools in your settings, mounts the tools that you have installed"
	case onPath:
		return fmt.Sprintf("add --mount %q, and run it by its full path", found.Mount)
	}
	return fmt.Sprintf("if that Python is yours, add --mount %q", found.Mount)
}

// missingProgram returns the name in a line with which a shell, make, env or a language reports that it cannot start
// a program.
func missingProgram(line string) (name string, ok bool) {
	if _, name, ok := strings.Cut(line, "command not found: "); ok {
		return name, true
	}
	if _, name, ok := strings.Cut(line, "[Errno 2] No such file or directory: "); ok {
		return lastName(name), true
	}
	for _, sign := range []string{
		": command not found", ": not found", ": bad interpreter", ": cannot execute: required file not found",
		": No such file or directory", ": executable file not found", " ENOENT",
	} {
		if before, _, ok := strings.Cut(line, sign); ok {
			return lastName(before), true
		}
	}
	// Cargo's subcommands are programs.
	if _, name, ok := strings.Cut(line, "error: no such command: "); ok {
		return "cargo-" + lastName(name), true
	}
	return "", false
}

func lastName(text string) string {
	return strings.Trim(text[strings.LastIndexByte(text, ' ')+1:], "'\"`‘’")
}

// rootSigns are how programs refuse to run as root, or fail at what they try only as root.
var rootSigns = []string{
	"cannot be run as root", "can't run as root", "cannot run as root", "can not run elasticsearch as root",
	"must not be run as root", "should not be run as root", "not run this as root", "running as root",
	`"root" execution`, "to run mysqld as root", "to run mariadbd as root", "running homebrew as root",
	"cannot change ownership", "failed to preserve ownership", "can't set user=", "rsync: [generator] chown",
	"rsync: [receiver] chown", "cannot set groups", "setgroups", "chown(",
	// tar as root does not open a read-only directory up before it fills it.
	"cannot mkdir: permission denied", "cannot open: permission denied", "tar: can't create directory",
}

func (a *Adviser) onRoot(c Command) []string {
	if !a.AsRoot || !c.Failed {
		return nil
	}
	output := strings.ToLower(c.Output)
	if !slices.ContainsFunc(rootSigns, func(sign string) bool { return strings.Contains(output, sign) }) {
		return nil
	}
	return []string{"commands run as root, though without its privileges; " +
		"for a program that needs an ordinary user, add --user 1000"}
}
