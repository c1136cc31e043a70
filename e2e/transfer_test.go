package e2e

import (
	"io"
	"os"
	"strings"
	"testing"
)

// megabyte is the size of the files of random bytes by which these tests tell what has crossed. All else in a run, most
// of it calls to the engine, is well below that.
const megabyte = 1_000_000

// measuredWorld has a repository on a remote engine. Its files and its history hold two such files each, and it has
// text that compresses.
func measuredWorld(t *testing.T) (*world, *front) {
	w := newWorld(t)
	f := w.tlsFront()
	w.onHost(`git init -qb main; git config user.name U; git config user.email u@example.com
		head -c 2000000 /dev/urandom >blob; yes "some text" | head -c 8000000 >text; echo out >.gitignore
		git add .; git commit -qm first`)
	return w, f
}

func (f *front) wantMegabytes(what string, sent, received int64) {
	f.t.Helper()
	out, in := f.take()
	f.t.Logf("%s: %d bytes were sent, and %d received", what, out, in)
	if out/megabyte != sent || in/megabyte != received {
		f.t.Errorf("%s: want %d MB sent and %d received", what, sent, received)
	}
}

func TestRemoteTurnsCarryOnlyChanges(t *testing.T) {
	w, f := measuredWorld(t)
	w.model(`task first
		$ head -c 1000000 /dev/urandom >out
		$ echo one >a
		$ echo two >a
		= first is done
		task second
		$ wc -c <mine; git log -1 --format=%s
		= {1}`)
	p := w.command()
	input, err := p.StdinPipe()
	check(t, err)
	p.start()
	_, _ = io.WriteString(input, "first\n")
	p.expect(&p.stdout, "first is done")
	w.waitFor("the last change", func() bool {
		text, _ := os.ReadFile(w.workspace + "/a")
		return string(text) == "two\n"
	})
	f.wantMegabytes("the first turn", 4, 1)
	if !f.saw("some text\nsome text") {
		t.Error("the front cannot read what is sent, so it would miss a secret too")
	}
	w.onHost("head -c 1000000 /dev/urandom >mine; git commit -q --allow-empty -m mine; git gc -q")
	_, _ = io.WriteString(input, "second\n")
	p.expect(&p.stdout, "1000000\nmine")
	check(t, input.Close())
	p.exits(0)
	f.wantMegabytes("the second turn", 1, 0)
}

func TestRemoteTasksShareWhatWasSent(t *testing.T) {
	w, f := measuredWorld(t)
	// The checkouts of the branches differ from the user's files by this.
	w.onHost("head -c 1000000 /dev/urandom >gone; git add gone; git commit -qm second; rm gone")
	tasks := w.taskFile("one\ntwo\nthree\n")
	w.run(0, "map", "--exec", tasks, "--template", "test -s gone && touch {}",
		"--until", "test -s gone", "--branch", "fix/{}")
	w.hostPrints("git for-each-ref refs/heads/fix | wc -l", "3\n")
	f.wantMegabytes("three tasks with a check and a branch", 5, 1)
}

func TestRemoteMountsAreCopies(t *testing.T) {
	w, data := remoteWorld(t, false), tempDir(t)
	w.onHost(`echo ` + frontSecret + ` >"$HOME/outside"; cd ` + data + `; mkdir sub inner; echo one >sub/a; echo file >f
		echo ` + frontSecret + ` >inner/covered; ln -s "$HOME/outside" link; ln -s sub/a near; mkfifo fifo
		touch -t 200101010101 f`)
	w.model(`task first
		$ cd /data; cat near /etc/one; cat link; ls inner; touch new; date -r f +%Y; agent --private sub
		= {1}
		task sub
		$ cat /data/sub/a | tr a-z A-Z
		task second
		$ cat /data/sub/a; ls /data/sub
		= {1}`)
	p := w.command("--mount", data+":/data", "--mount", data+"/sub:/data/inner", "--mount", data+"/f:/etc/one")
	input, err := p.StdinPipe()
	check(t, err)
	p.start()
	_, _ = io.WriteString(input, "first\n")
	p.expect(&p.stdout, "ONE")
	p.wantOutput(&p.stdout, "one\nfile\n", "link: No such file", "\na\n", "Read-only file system", "2001")
	w.onHost("cd " + data + "/sub; echo edited >a; : >b")
	_, _ = io.WriteString(input, "second\n")
	p.expect(&p.stdout, "edited\na\nb")
	check(t, input.Close())
	p.exits(0)

	w.onHost("head -c 2000000 /dev/zero >" + data + "/big")
	w.says(125, []string{"--mount " + data, "raise --snapshot-size"},
		"exec", "--snapshot-size", "1m", "--mount", data+":/data", "--", "true")
}

func TestRemoteMountOfTheHomeKeepsItsMasks(t *testing.T) {
	w := remoteWorld(t, true)
	w.onHost(`cd; mkdir .ssh; echo ` + frontSecret + ` >.ssh/id_rsa; echo notes >notes`)
	stdout, _ := w.run(0, "exec", "--read-only", "--mount", w.home+":/h", "--mount", w.workspace+":/again", "--",
		"sh", "-c", "cat /h/notes /again/.env /again/a; find /h/.ssh /h/state /again/.git -mindepth 1")
	if strings.TrimSpace(stdout) != "notes\none" {
		t.Errorf("a command has seen %q", stdout)
	}
}
