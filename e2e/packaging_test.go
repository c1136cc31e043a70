package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// bashIn runs a script in the developer's environment, which has Go's caches. The arguments are $1 and so on.
func bashIn(t testing.TB, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// cloneOfWorkingTree has the files as they are now, committed or not, under the tag v1.2.3-rc1.
func cloneOfWorkingTree(t *testing.T) string {
	dir := tempDir(t)
	bashIn(t, "..", `
		export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
		git init -q --bare "$1/origin"
		origin() {
			git --git-dir="$1/origin" --work-tree=. -c user.name=test -c user.email=test@example.invalid "${@:2}"
		}
		origin "$1" add -A
		origin "$1" commit -qm all
		origin "$1" tag v1.2.3-rc1
		git clone -q "file://$1/origin" "$1/clone"`, dir)
	return filepath.Join(dir, "clone")
}

func TestPackagingInstallsAndReleases(t *testing.T) {
	requireSuite(t, "packaging")
	if runtime.GOOS != "linux" {
		t.Skip("a release is built on Linux")
	}
	t.Parallel()
	needPrograms(t, "git", "dpkg", "dpkg-deb")
	clone, out := cloneOfWorkingTree(t), tempDir(t)
	// -trimpath would compile every dependency again. Nothing installed may need the clone.
	bashIn(t, clone, `
		unset VERSION
		PREFIX="$1/my prefix" scripts/install
		GOFLAGS=-trimpath=false DIST=$1/dist scripts/release "linux/$2"
		rm -rf "$PWD"`, out, runtime.GOARCH)
	archive, deb := "nestbox-1.2.3-rc1-linux-"+runtime.GOARCH, "nestbox_1.2.3~rc1_"+runtime.GOARCH+".deb"
	sums := bashIn(t, out+"/dist", "LC_ALL=C sha256sum -c SHA256SUMS")
	if want := archive + ".tar.gz: OK\n" + deb + ": OK\n"; sums != want {
		t.Fatalf("the checksums say %q, want %q", sums, want)
	}
	// dpkg gets a root and a database of its own. It wants ldconfig on the PATH, though it does not call it.
	bashIn(t, out, `
		tar -xf "dist/$1.tar.gz"
		mkdir -p root/var/lib/dpkg/{info,updates}
		touch root/var/lib/dpkg/status
		PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --log=/dev/null \
			--force-not-root --path-include='*' --install "dist/$2"`, archive, deb)

	for name, c := range map[string]struct {
		prefix, program string
		files           []string
	}{
		"from a clone": {"my prefix", "bin/nestbox", []string{
			"share/man/man1/nestbox.1", "share/zsh/site-functions/_nestbox",
		}},
		"the archive": {archive, "nestbox", []string{
			"share/man/man1/nestbox.1", "LICENSE", "THIRD-PARTY", "docs/reference/cli.md",
		}},
		"the deb": {"root/usr", "bin/nestbox", []string{
			"share/man/man1/nestbox.1.gz", "share/zsh/vendor-completions/_nestbox", "share/doc/nestbox/copyright",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldOf(t, filepath.Join(out, c.prefix, c.program))
			shared := []string{
				"share/bash-completion/completions/nestbox", "share/fish/vendor_completions.d/nestbox.fish",
			}
			for _, file := range append(shared, c.files...) {
				if contentOf(t, filepath.Join(out, c.prefix, file)) == "" {
					t.Errorf("%s is empty", file)
				}
			}
			program, err := elf.Open(w.program)
			check(t, err)
			defer program.Close()
			if program.Section(".interp") != nil {
				t.Error("the program is linked dynamically")
			}
			w.command("--version").start().exits(0).printed("nestbox version 1.2.3-rc1\n")
			if answer, _ := w.run(0, "demo"); !strings.HasPrefix(answer, "The services, worst first:") {
				t.Errorf("the demo's answer is %q", answer)
			}
		})
	}
}

// newWorldOf is newWorld for an installed program, which has to find its own guest.
func newWorldOf(t *testing.T, program string) *world {
	w := newWorld(t)
	w.program, w.env = program, append(w.env, "NESTBOX_GUEST=", "NESTBOX_APPROVE=", "PATH="+os.Getenv("PATH"))
	return w
}

func TestPackagingActionBuildsItsOwnProgram(t *testing.T) {
	requireSuite(t, "packaging")
	w := newWorldOf(t, "")
	// The world has a home of its own, where Go would download and compile everything again.
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOSUMDB"} {
		w.env = append(w.env, name+"="+strings.TrimSpace(bashIn(t, "..", "go env "+name)))
	}
	w.model("task *\n$ echo built")
	s := w.action(map[string]string{"task": "work"})
	// A build with a cold cache can take longer than waitLimit.
	<-s.start().ended
	s.exits(0)
	if outputs := s.outputs(); outputs["answer"] != "built" {
		t.Errorf("the outputs are %q", outputs)
	}
}
