package e2e

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

func requireLFS(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs git-lfs")
	}
}

func TestResumeImportsLFSObjectsToTheUsersStore(t *testing.T) {
	requireLFS(t)
	w := newRepoWorld(t)
	w.onHost("git config --global lfs.storage ~/store; git lfs install; git lfs track '*.bin'")
	p := w.startHeld("echo new >a.bin; git add .; git commit -qm sandbox; rm a.bin")
	p.signal(syscall.SIGKILL)
	p.exits(-1)
	w.run(0, "resume")
	w.hostPrints("cat ~/store/objects/*/*/*; git cat-file --filters HEAD:a.bin", "new\nnew\n")
}

// The image has no git-lfs, so the guest alone serves the filter.
func TestGitAsTheUserHasIt(t *testing.T) {
	requireLFS(t)
	const setup = `set -e; rm -f .env; git init -qb main; git lfs install >/dev/null; git config --global user.name U
		git config --global "includeIf.gitdir:$PWD/.path" work; git config -f ~/work user.email work@example.com
		git config --global core.excludesFile '~/ignored'; echo '*.swp' >~/ignored
		git config filter.crypt.clean 'tr a-z n-za-m'; echo '*.enc filter=crypt' >.gitattributes; echo plain >a.enc
		git lfs track '*.bin' >/dev/null; seq 1000 >model.bin; git add .
		git commit -qm old; git tag old; seq 2000 >model.bin; git commit -qam new
		printf '#!/bin/sh\ntest -e /.nestbox && echo hooked >>"$1"\n' >hook; chmod +x hook; echo hook >>~/ignored
		printf '#!/bin/sh\n"$0.linked" "$@"\n' >.git/hooks/commit-msg; ln -s ../../hook .git/hooks/commit-msg.linked
		chmod +x .git/hooks/commit-msg; git config --global commit.gpgSign true`
	const work = `set -e; touch a.enc model.bin a.swp; git status -s; git checkout -q old; tail -1 model.bin
		git checkout -q main; seq 3000 >model.bin; git add -A; git commit -qm newer
		echo new >b.enc; git add b.enc || rm b.enc`
	try := func(t *testing.T, w *world, ref string, args ...string) {
		t.Helper()
		w.env = append(w.env, "NESTBOX_IMAGE="+containertest.Debian(t))
		w.onHost(setup)
		p := w.command(append(args, "--", "sh", "-c", work)...).start().exits(0)
		p.wantOutput(&p.stderr, `the filter "crypt"`, "unsigned").printed("1000\n")
		w.hostPrints("ref="+ref+`; git show --name-only --format='%ae %s' $ref; git cat-file -s $ref:model.bin
			git cat-file --filters $ref:model.bin | tail -1`, "work@example.com newer hooked\n\nmodel.bin\n130\n3000\n")
	}
	const kept = "$(git for-each-ref --format='%(refname)' refs/nestbox)"
	t.Run("local", func(t *testing.T) { try(t, newWorld(t), "main", "exec") })
	t.Run("private", func(t *testing.T) { try(t, newWorld(t), kept, "exec", "--review") })
	t.Run("remote", func(t *testing.T) { try(t, remoteWorld(t, false), "main", "exec") })
}
