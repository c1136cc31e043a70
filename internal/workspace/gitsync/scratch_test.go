package gitsync

import "testing"

func TestRecoverRemovesOnlyTheLockOfAKilledSession(t *testing.T) {
	f := exported(t, "repo ws")
	lockedSession := func() *session {
		g, err := f.repo.session(t.Context())
		must(t, err)
		lock, err := g.lockIndex()
		must(t, err)
		t.Cleanup(func() { _ = lock.file.Close() })
		return g
	}

	g := lockedSession()
	f.repo.Recover()
	f.user("test -e .git/index.lock")
	// The death of a process closes its files, and does nothing else.
	must(t, g.inUse.Close())
	f.repo.Recover()
	f.sound()

	must(t, lockedSession().inUse.Close())
	f.user("rm .git/index.lock; touch .git/index.lock")
	f.repo.Recover()
	f.user("rm .git/index.lock")
	f.sound()
}
