package mask

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

type fixture struct {
	*Tracker
	t    *testing.T
	root string
}

// each runs a test with a watch and without one. setup is a script that fills the workspace.
func each(t *testing.T, setup string, options Options, test func(f fixture)) {
	for _, options.NoWatch = range []bool{false, true} {
		t.Run(fmt.Sprint("NoWatch=", options.NoWatch), func(t *testing.T) {
			f := fixture{t: t}
			f.root, _ = locate.Resolve(t.TempDir())
			f.host(setup)
			var err error
			if options.Workspace, err = locate.Find(f.root); err != nil {
				t.Fatal(err)
			}
			if f.Tracker, err = Start(options); err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			test(f)
		})
	}
}

// host runs a script, in which `put` writes files with their directories.
func (f fixture) host(script string) {
	f.t.Helper()
	const put = `put() { for f; do mkdir -p "$(dirname "$f")"; echo secret >>"$f"; done; }; `
	cmd := exec.Command("sh", "-ec", put+script)
	cmd.Dir = f.root
	if out, err := cmd.CombinedOutput(); err != nil {
		f.t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func (f fixture) command(script string) {
	f.t.Helper()
	f.Writers(+1)
	f.host(script)
	f.Writers(-1)
}

func (f fixture) want(paths string) {
	f.t.Helper()
	masks, err := f.Masks()
	var got []string
	for _, m := range masks {
		got = append(got, strings.TrimPrefix(m.Path, f.root+"/"))
	}
	if err != nil || strings.Join(got, " ") != paths {
		f.t.Errorf("masked are %q (%v), want %q", got, err, paths)
	}
}

func TestWhatIsMasked(t *testing.T) {
	const setup = `put .env a/prod.env a/.ssh/work a/.ssh/work.pub .env.example ca.pem venv/.env/bin/python
		put t/.env t/sub/.npmrc n/.env
		echo 'BEGIN EC PRIVATE KEY' >k.pem; : >a/.env; mkfifo fifo
		git init -q; git add t/.env; git init -q n; git -C n add .env`
	each(t, setup, Options{}, func(f fixture) { f.want(".env a/.ssh/work a/prod.env fifo k.pem t/sub/.npmrc") })
	each(t, setup, Options{Mask: []string{"/t/", "*.pem"}, Unmask: []string{"a", "./.env", "fifo"}}, func(f fixture) {
		f.want("ca.pem fifo k.pem t/.env t/sub/.npmrc")
	})
	const twoDirs = `put few/a; for i in $(seq 70); do put many/$i; done`
	each(t, twoDirs, Options{Mask: []string{"few/**", "many"}}, func(f fixture) { f.want("few/a many") })
}

func TestMasksFollowDirectoriesAndSpareWhatCommandsMake(t *testing.T) {
	each(t, "put a/b/.env", Options{}, func(f fixture) {
		f.command("mv a c; put a/b/.env new/deep/.env; mkfifo fifo; : >empty.env")
		f.want("c/b/.env")
		f.command("mv new newer; put a/b/.env; git init -q; git add c/b/.env")
		f.want("c/b/.env")
		f.host("mv newer newest; put newest/deep/id_rsa")
		f.want("c/b/.env newest/deep/id_rsa")
		f.host("put empty.env; rm -r c; mkdir c; put c/.netrc")
		f.want("c/.netrc empty.env newest/deep/id_rsa")
		f.host("rm -r c; mkdir c")
		f.want("empty.env newest/deep/id_rsa")
		f.host("put c/.netrc")
		f.want("c/.netrc empty.env newest/deep/id_rsa")
	})
}

func TestASecretThatTheHostReplacesDuringACommandIsMaskedForTheNext(t *testing.T) {
	each(t, "put a/.env", Options{}, func(f fixture) {
		f.command("put saved; mv saved a/.env")
		f.want("a/.env")
	})
}

func TestWatchingThatStartsLateMissesNothing(t *testing.T) {
	each(t, "mkdir before after gone; mkdir -p a/x b/y", Options{}, func(f fixture) {
		f.host("put before/.env; mv a swap; mv b a; mv swap b; rmdir gone")
		f.StartWatching()
		f.host("put after/.env")
		f.want("after/.env before/.env")
		f.host("put a/y/.env b/x/.env gone/.env")
		f.want("a/y/.env after/.env b/x/.env before/.env gone/.env")
		if len(f.tree.watched) > 0 && len(f.tree.polled) > 0 {
			f.t.Errorf("%d directories are still polled", len(f.tree.polled))
		}
	})
}

func TestLostEventsMakeItReadEveryDirectory(t *testing.T) {
	each(t, "mkdir noisy quiet", Options{}, func(f fixture) {
		f.host("(cd noisy; seq 17000 | xargs touch); put quiet/.env")
		f.want("quiet/.env")
	})
}

func TestTooManyMasksStopTheRun(t *testing.T) {
	each(t, "", Options{}, func(f fixture) {
		f.host("for i in $(seq 501); do echo x >$i.env; done")
		if _, err := f.Masks(); err == nil || !strings.Contains(err.Error(), "--unmask") {
			f.t.Errorf("got %v", err)
		}
	})
}

func TestAReplacedFileKeepsAMaskThatItsPathDoesNotGive(t *testing.T) {
	each(t, "put conf/real sub/token; ln -s conf/real .env", Options{Mask: []string{"sub/token"}}, func(f fixture) {
		f.command("mv sub moved")
		f.host("sed -i s/secret/other/ conf/real; rm moved/token")
		f.want("conf/real")
		f.host("put moved/token")
		f.want("conf/real moved/token")
	})
}

func TestTheNextRunKnowsAFileWhoseDirectoryWasRenamed(t *testing.T) {
	each(t, "put .aws/credentials private/a stays/b", Options{}, func(f fixture) {
		options := Options{Workspace: f.options.Workspace, Memory: f.t.TempDir() + "/masks.json"}
		run := func(masks ...string) fixture {
			options.Mask = masks
			tracker, err := Start(options)
			if err != nil {
				f.t.Fatal(err)
			}
			f.t.Cleanup(tracker.Close)
			return fixture{tracker, f.t, f.root}
		}
		run(f.root+"/private", "./stays/b").want(".aws/credentials private/a stays/b")
		f.host("mv .aws x; mv private y")
		run().want("x/credentials y/a")
		run().want("x/credentials y/a")
	})
}

func TestTheHostsOwnGitWorkDuringARun(t *testing.T) {
	each(t, "put .env.test node_modules/p/.npmrc; git init -q; git add .env.test", Options{}, func(f fixture) {
		f.want("")
		f.host("git rm -q --cached .env.test; git init -q n; git -C n remote add o https://u:token@host/r")
		f.want(".env.test n/.git/config")
	})
}

func TestAGitConfigThatCannotBeParsedIsHidden(t *testing.T) {
	each(t, `git init -q; git init -q n; echo '[oops' >>n/.git/config`, Options{}, func(f fixture) {
		f.want("n/.git/config")
	})
}
