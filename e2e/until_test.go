package e2e

import "testing"

func TestRemoteCheck(t *testing.T) {
	w := remoteWorld(t, true)
	w.model(`task top
		$ echo two >a; echo new >b; git add a b; git commit -qm both`)
	p := w.command("run", "--protect", "a", "--until-tries", "1", "--until",
		"grep one a && git show HEAD:a | grep one && test ! -s .env && mv b left", "top").start().exits(0)
	p.wantOutput(&p.stderr, "put back: a\n", "check 1 of 1: passed")
	w.hostPrints("cat a b; ls; git status -s a b; git log --format=%s",
		"one\nnew\na\nb\nPut back the protected paths\nboth\nfirst\n")
}
