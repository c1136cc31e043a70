package hint

import "strings"

// ForModel returns what the model can do about a command's failure. It is given every time, since each agent has to
// learn it.
func (a *Adviser) ForModel(c Command) []string {
	if a == nil || !a.renameRefused(c) {
		return nil
	}
	return []string{`a directory that was here at your start cannot be renamed in place ("cross-device link"); ` +
		"use `mv`, which copies it, and in place of `git mv` use `mv OLD NEW && git add -A OLD NEW`"}
}

func (a *Adviser) onRenames(c Command) []string {
	if !a.renameRefused(c) {
		return nil
	}
	return []string{"on a rootless engine, `git mv` and other programs cannot rename an existing directory of a " +
		"private workspace or cache; `mv` can, and with --plain-copies all can"}
}

// renameRefused knows EXDEV in the words of glibc, musl, Go and Node.js. A script may hide the failure's exit code.
func (a *Adviser) renameRefused(c Command) bool {
	return a.NoDirRenames && c.OnOverlay && strings.Contains(strings.ToLower(c.Output), "cross-device link")
}
