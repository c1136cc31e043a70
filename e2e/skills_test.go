package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// A private copy on a remote engine shares the least with the host.
func TestSkillsAndSavedOutputReachAPrivateCopyOnARemoteEngine(t *testing.T) {
	w := remoteWorld(t, false)
	dir := filepath.Join(w.home, ".claude/skills/greet")
	check(t, os.MkdirAll(dir, 0o755))
	check(t, os.WriteFile(dir+"/SKILL.md", []byte("---\ndescription: Says hello.\n---\n"), 0o600))
	check(t, os.WriteFile(dir+"/run", []byte("#!/bin/sh\necho hello\n"), 0o700))
	w.model(`task root
$ agent --private child
task child
$ cd /.nestbox/skills/greet; ./run; touch new; seq 100000
$ head -n 2 /tmp/nestbox-output/1-1.txt; wc -l </tmp/nestbox-output/1-1.txt
= {2}{system}
task alone
$ ls /.nestbox/skills/greet
`)
	out, _ := w.run(0, "run", "root")
	wantAll(t, out, "hello\n", "Read-only file system\n100002\n", `("/.nestbox/skills/greet/SKILL.md"): Says hello.`)
	out, _ = w.run(0, "run", "--no-user-skills", "alone")
	wantAll(t, out, "No such file")
}
