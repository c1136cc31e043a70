package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/image"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
)

// setupWorld removes the images and volumes of its set-ups when the test ends.
func setupWorld(t *testing.T) *world {
	w := newWorld(t)
	t.Cleanup(func() {
		ctx := context.Background()
		for range 3 {
			for _, id := range w.setupImages() {
				// A parent may have gone with its child, or still have one.
				_, _ = w.engine().ImageRemove(ctx, id, image.RemoveOptions{PruneChildren: true})
			}
		}
		for _, name := range w.volumes(w.setupLabel()) {
			check(t, w.engine().VolumeRemove(ctx, name, false))
		}
	})
	return w
}

func (w *world) setupLabel() string { return "nestbox.build.owner=" + w.stateDir() }

func (w *world) setupImages() (ids []string) {
	images, err := w.engine().ImageList(context.Background(), image.ListOptions{Filters: labelled(w.setupLabel())})
	check(w.t, err)
	for _, found := range images {
		ids = append(ids, found.ID)
	}
	return ids
}

// setup returns the flag for a command that no other world has, since all share the engine's images.
func (w *world) setup(command string) string { return "--setup=" + command + " # " + w.home }

// execIn runs a script after the flags' environment. It checks the output, and which phases had to run.
func (w *world) execIn(flags []string, script, want, ran string) {
	w.t.Helper()
	stdout, stderr := w.run(0, slices.Concat([]string{"exec"}, flags, []string{"--", "sh", "-c", script})...)
	wantText(w.t, script+"\n"+stderr, stdout, want)
	w.wantPhases(ran)
}

// wantPhases checks the phases of the last run's commands.
func (w *world) wantPhases(want string) {
	w.t.Helper()
	var phases []string
	for _, start := range eventsOf[*journal.CommandStart](w, w.lastRun()) {
		phases = append(phases, start.Phase)
	}
	wantText(w.t, "the phases that ran", strings.Join(strings.Fields(strings.Join(phases, " ")), " "), want)
}

func TestSetupIsCachedUntilAFileThatItReadChanges(t *testing.T) {
	w := setupWorld(t)
	w.onHost(`echo 'cat version >/etc/version; cat .env >/etc/leak; echo x >made' >setup.sh
		echo 1 >version; echo K=v >.env`)
	flags := []string{
		"--image", containertest.Busybox(t), w.setup("sh setup.sh; export TOOL=/opt/tool PATH=/opt/tool:$PATH"),
	}
	w.execIn(flags, `cat /etc/version /etc/leak; ls; echo $TOOL; echo $PATH | grep -c :/opt/tool:
		touch /etc/x 2>/dev/null || echo read-only; grep CapEff /proc/self/status`,
		"1\nsetup.sh\nversion\n/opt/tool\n1\nread-only\nCapEff:\t0000000000000000\n", "setup")
	w.onHost("echo other >unread; echo K=w >.env")
	w.execIn(flags, "cat /etc/version; echo $TOOL", "1\n/opt/tool\n", "")
	w.onHost("echo 2 >version")
	w.execIn(flags, "cat /etc/version", "2\n", "setup")
	w.onHost("echo 1 >version")
	w.execIn(flags, "cat /etc/version", "1\n", "")
}

func TestSetupThatFailsShowsItsEndAndCachesNothing(t *testing.T) {
	w := setupWorld(t)
	refused := serveOnHost(t, echoPath)
	_, stderr := w.run(125, "exec", "--image", containertest.Busybox(t), "--allow-host", refused, w.setup("touch /a"),
		"--setup", "seq 100; wget -q http://"+refused+"/ || exit 7", "--", "touch", "ran")
	wantAll(t, stderr, "set-up 2 of 2: seq 100", "exit code 7, so nothing was cached", "  100\n",
		"--setup-allow-host "+refused)
	if strings.Contains(stderr, "  50\n") || len(w.setupImages()) > 0 {
		t.Errorf("images %v are left, or the output is not cut:\n%s", w.setupImages(), stderr)
	}
	w.hostPrints("ls", "")
}

func TestInstallRunsAgainOnlyWhenItMust(t *testing.T) {
	w := newWorld(t)
	registry := serveOnHost(t, echoPath)
	w.onHost("echo 1 >package-lock.json; echo node_modules >.gitignore")
	flags := []string{"--image", containertest.Busybox(t), "--setup-allow-host", registry, "--install",
		"mkdir -p node_modules ~/.local && wget -qO node_modules/a http://" + registry +
			"/$(cat package-lock.json) && echo home >~/.local/b && echo cache >~/.cache/c"}
	look := "cat node_modules/a ~/.local/b ~/.cache/c; wget -q http://" + registry + " 2>/dev/null || echo offline"
	const rest = "\nhome\ncache\noffline\n"
	w.execIn(flags, look, "served /1"+rest, "install")
	w.hostPrints("nestbox runs | grep -c ' sh -c '", "1\n")
	w.onHost("echo more >source")
	w.execIn(flags, look, "served /1"+rest, "")
	w.onHost("echo 2 >package-lock.json")
	w.execIn(flags, look, "served /2"+rest, "install")
	w.hostPrints("nestbox undo 2>/dev/null; cat node_modules/a", "served /1\n")
	w.execIn(flags, look, "served /2"+rest, "install")
	w.onHost("rm node_modules/a")
	w.execIn(flags, look, "served /2"+rest, "install")
}

func TestEnvironmentsReachEveryAgentOnceARun(t *testing.T) {
	requireSuite(t, "environments")
	for _, mode := range []string{"local", "remote", "review", "branch"} {
		t.Run(mode, func(t *testing.T) {
			w := setupWorld(t)
			w.onHost(`git init -qb main; git config user.name U; git config user.email u@example.com
				echo node_modules >.gitignore; echo 1 >yarn.lock; git add .; git commit -qm first`)
			flags := []string{"--image", containertest.Debian(t), w.setup("echo system >/opt/a"), "--install",
				"mkdir -p node_modules; echo workspace >node_modules/b; echo home >~/c; echo cache >~/.cache/d",
				"--on-start", "test -e node_modules/b"}
			switch mode {
			case "remote":
				w.behindTLS()
			case "review":
				flags = append(flags, "--review")
			case "branch":
				flags = append(flags, "--branch", "work")
			}
			const look, all = "echo $(cat /opt/a node_modules/b ~/c ~/.cache/d)", "system workspace home cache"
			w.model(`task root
				$ ` + look + `; agent --private look; agent --read-only look
				= {1}
				task look
				$ ` + look + `
				= {1}
				task again
				$ ` + look + `
				= {1}`)
			stdout, _ := w.run(0, slices.Concat([]string{"run", "--until", "test -e /opt/a -a -e ~/c"}, flags,
				[]string{"root"})...)
			wantText(t, "the answer", strings.Join(strings.Fields(stdout), " "), all+" "+all+" "+all)
			w.wantPhases("setup install start")
			first := w.lastRun()

			stdout, _ = w.run(0, "resume", "again")
			wantText(t, "the resumed answer", strings.TrimSpace(stdout), all)
			w.wantPhases("start")
			if mode == "branch" {
				return
			}
			w.run(0, "run", "--replay", first)
			stdout, _ = w.run(0, slices.Concat([]string{"map", "--exec"}, flags,
				[]string{w.taskFile(look + "\n" + look + " \n")})...)
			if strings.Count(stdout, `"answer":"`+all) != 2 {
				t.Errorf("the map printed %s", stdout)
			}
			w.wantPhases("start")
		})
	}
}

func (w *world) taskFile(text string) string {
	path := w.home + "/tasks.txt"
	check(w.t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestEnvironmentsAreBuiltOnceByRunsAtOnce(t *testing.T) {
	requireSuite(t, "environments")
	w := setupWorld(t)
	args := []string{"exec", "--image", containertest.Busybox(t), w.setup("sleep 2; head -c9 /dev/urandom | od >/id"),
		"--install", "sleep 1; echo once >>count", "--", "cat", "/id", "count"}
	a, b := w.command(args...).start(), w.command(args...).start()
	b.exits(0).printed(a.exits(0).stdout.String())
	w.hostPrints("cat count", "once\n")

	stdout, _ := w.run(0, slices.Insert(args, 1, "--rebuild")...)
	if stdout[:30] == a.stdout.String()[:30] {
		t.Errorf("--rebuild has kept the image: %q", stdout)
	}
	w.hostPrints("cat count", "once\nonce\n")
}

func TestEnvironmentsKeepNoSecret(t *testing.T) {
	requireSuite(t, "environments")
	w := setupWorld(t)
	flags := []string{"--image", containertest.Busybox(t), "--secret", "NAMED", "--secret", "OTHER",
		w.setup(`export COPY=$NAMED; echo ${#NAMED} $(env | grep -c other-secret) >/seen`)}
	w.env = append(w.env, "NAMED=first-secret", "OTHER=other-secret")
	w.execIn(flags, "cat /seen; echo [$COPY]", "12 0\n[]\n", "setup")
	w.env = append(w.env, "NAMED=the-second-secret")
	w.execIn(flags, "cat /seen", "12 0\n", "")
	// What the commands have made of a secret is not for a run that lacks it.
	w.execIn(slices.Delete(flags, 2, 4), "cat /seen", "0 0\n", "setup")
	for _, id := range w.setupImages() {
		found, err := w.engine().ImageInspect(t.Context(), id)
		check(t, err)
		if strings.Contains(fmt.Sprint(*found.Config), "-secret") {
			t.Errorf("the image holds a secret: %v", *found.Config)
		}
	}
}

func TestEnvironmentsLeaveNothingAfterAnInterruption(t *testing.T) {
	requireSuite(t, "environments")
	w := setupWorld(t)
	p := w.command("exec", w.setup("touch /usr/a"), "--setup", "sleep 600", "--", "true").start()
	p.expect(&p.stderr, "set-up 2 of 2")
	p.signal(syscall.SIGINT)
	p.exits(130)
	if left := append(w.setupImages(), w.volumes(w.setupLabel())...); len(left) > 0 {
		t.Errorf("the set-up has left %v", left)
	}
}

// The toolchain stands for any directory that the host image takes from the machine.
func TestEnvironmentsShowRootNoMoreThanACommandSees(t *testing.T) {
	requireSuite(t, "environments")
	w := setupWorld(t)
	if os.Getuid() != 0 {
		t.Skip("only root can make files that the workspace's owner cannot read")
	}
	tools := tempDir(t)
	w.onHost(`chown 4242:4242 .; cd ` + tools + `; chmod 755 .; mkdir -p bin pkg/tool closed; touch VERSION bin/go
		chmod +x bin/go; echo open >open; echo secret | tee key >closed/key; chmod 600 key; chmod 700 closed`)
	w.env = append(w.env, "PATH="+tools+"/bin:/usr/bin:/bin")
	setup := w.setup("cd " + tools + `; { cat open key closed/key; grep -c '\$' /etc/shadow; } >/usr/seen 2>/dev/null
		echo new >open`)
	w.execIn([]string{setup}, "cat /usr/seen "+tools+"/open; id -u", "open\n0\nnew\n4242\n", "setup")
	w.hostPrints("cd "+tools+"; cat open key closed/key; test ! -e /usr/seen", "open\nsecret\nsecret\n")
}

func TestEnvironmentsDependOnTheVariablesOfAScript(t *testing.T) {
	requireSuite(t, "environments")
	w := setupWorld(t)
	w.onHost(`echo 'echo ${VERSION:-none} >/version' >setup.sh`)
	flags := []string{"--image", containertest.Busybox(t), w.setup("sh setup.sh")}
	w.execIn(flags, "cat /version", "none\n", "setup")
	w.execIn(append(flags, "--env", "UNUSED=1"), "cat /version", "none\n", "")
	w.execIn(append(flags, "--env", "VERSION=2"), "cat /version", "2\n", "setup")
}

func TestEnvironmentsKeepTheirImageOnResume(t *testing.T) {
	requireSuite(t, "environments")
	w := setupWorld(t)
	registry := serveOnHost(t, echoPath)
	w.onHost("echo 1 >version")
	w.model("task edit\n$ echo 2 >version\n= done\ntask look\n$ cat /fetched\n= {1}")
	w.run(0, "run", "--image", containertest.Busybox(t), "--setup-allow-host", registry,
		w.setup("wget -qO /fetched http://"+registry+"/$(cat version)"), "edit")
	stdout, _ := w.run(0, "resume", "look")
	wantText(t, "the resumed answer", strings.TrimSpace(stdout), "served /1")
	w.wantPhases("")
}

func TestEnvironmentsLeaveNoWorkWaitingAfterAMap(t *testing.T) {
	requireSuite(t, "environments")
	w := newWorld(t)
	_, stderr := w.run(0, "map", "--exec", "--image", containertest.Debian(t), "--user", "4343",
		"--on-start", "svc start s -- sh -c 'trap \"echo stopped >last; exit\" TERM; sleep 500 & wait'",
		w.taskFile("true\n"))
	if strings.Contains(stderr, "work waiting") {
		t.Errorf("the map has left work in its sandbox:\n%s", stderr)
	}
	w.hostPrints("cat last", "stopped\n")
}

func TestEnvironmentsKeepGlobalPackagesBesideLaterOnes(t *testing.T) {
	requireSuite(t, "environments")
	w := newWorld(t)
	requirePrograms(t, "npm")
	w.onHost(nodePackage + " && cp -r . ../q && sed -i s/hello/later/g ../q/* && mv ../q/hello.js ../q/later.js")
	flags := []string{"--install", "npm install -g ./p"}
	w.execIn(flags, "hello; npm install -sg ./q; later; npm install -sg ./p; hello",
		"hello\nlater\nhello\n", "install")
	w.execIn(flags, "hello; command -v later || echo gone", "hello\ngone\n", "")
}
