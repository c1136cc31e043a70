package gitsync

import "testing"

func TestCommitsSurviveTheirDirectory(t *testing.T) {
	for name, destroy := range map[string]string{"removed": "", "made anew": "git init -qb main; commit other"} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, "repo ws; echo mine >ws/one")
			before, dir := f.user(summary), f.dir
			for _, command := range []string{
				"git stash -q", "commit three", "echo staged >four; git add four; rm four",
				`rm -rf "$GIT_DIR"/*; ` + destroy,
			} {
				if dir.Backup() != nil {
					t.Error("a directory that is intact has a backup to import")
				}
				f.agent(command)
				must(t, dir.BackUp())
			}
			f.refresh(false)
			f.dir, f.options.KeepOnly = dir.Backup(), true
			f.importWork("commits on branch main are kept", "what was staged")
			f.dir = dir
			f.importWork("destroyed")
			f.same(f.user(summary), before)
			f.same(f.user("r="+keepUnder+"; git show $r/stash:one $r/heads/main:three $r/index:four"),
				"mine\nthree\nstaged\n")
			f.refresh(true)
		})
	}
}

func TestWhatWasOnlyStagedIsKeptIfTheIndexCannotMove(t *testing.T) {
	for name, user := range map[string]string{"staged": "echo mine >one; git add one", "committed": "commit mine"} {
		t.Run(name, func(t *testing.T) {
			f := exported(t, "repo ws")
			f.agent("echo staged >new; git add new; echo later >new")
			f.user(user)
			f.importWork("the index was not updated", "what was staged in the sandbox is kept as "+keepUnder+"/index")
			f.same(f.user("git gc -q --prune=now; git show "+keepUnder+"/index:new"), "staged\n")
		})
	}
}

func TestAForksIndexIsKeptOnlyIfItHasTheOnlyCopyOfSomething(t *testing.T) {
	const stage = "echo staged >'a b'; git add 'a b'; "
	for command, kept := range map[string]bool{
		stage + "echo later >'a b'": true, stage + "rm 'a b'": true, stage + "git mv two moved": false,
	} {
		t.Run(command, func(t *testing.T) {
			f := exported(t, "repo ws; cd ws; echo mine >one; git add one; echo later >one")
			before := f.user(summary)
			f.fork()
			f.agent(command)
			if kept {
				f.importWork("what was staged in the sandbox is kept as " + keepUnder + "/index")
				f.same(f.user("git gc -q --prune=now; git show '"+keepUnder+"/index:a b'"), "staged\n")
			} else {
				f.importWork()
			}
			f.same(f.user(summary), before)
		})
	}
}
