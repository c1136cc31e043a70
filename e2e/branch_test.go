package e2e

import (
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

func TestRemoteBranchWithLFS(t *testing.T) {
	requireLFS(t)
	w := remoteWorld(t, true)
	w.env = append(w.env, "NESTBOX_IMAGE="+containertest.Debian(t))
	w.onHost(`git lfs install; git lfs track '*.bin'; seq 1000 >old.bin; git add .gitattributes old.bin
		git commit -qm lfs; echo edited | tee a old.bin`)
	w.model("task first\n$ seq 5 >own.bin; git add own.bin; git commit -qm own; wc -l <old.bin >new.bin\n= done\n" +
		"task second\n$ git status -s; echo more >>a")
	w.command("run", "--branch", "work", "first").start().exits(0)
	w.command("resume", "second").start().exits(0).printed("(no output)\n")
	w.hostPrints(`git log --format='%an %s' main..work; git status -s; git show work:a
		for f in own new; do git show work:$f.bin | grep -c ^oid
			git show work:$f.bin | git lfs smudge | tail -1; done`,
		"U second\nU first\nU own\n M a\n M old.bin\n?? .env\none\nmore\n1\n5\n1\n1000\n")
	w.command("undo").start().exits(0)
	w.hostPrints("git log -1 --format=%s work", "first\n")
}
