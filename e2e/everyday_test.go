package e2e

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// A job is something that a user does with real tools on the host image.
type job struct {
	// needs are programs of this machine.
	needs string
	// before runs on the host, in the workspace. In env and flags, ~ stands for the home directory.
	before, env, flags string
	script             string
	// stdout and stderr are parts of what nestbox prints.
	stdout, stderr string
	code           int
	// after runs on the host too, and must succeed.
	after  string
	asRoot bool
}

func (j job) run(t *testing.T) {
	w := newWorld(t)
	if runtime.GOOS != "linux" || j.asRoot && os.Getuid() != 0 {
		t.Skip("this needs the host image, and perhaps a workspace that root owns")
	}
	requirePrograms(t, j.needs)
	expand := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, "~", w.home)) }
	w.env = append(w.env, expand(j.env)...)
	w.onHost(j.before)
	args := append(append([]string{"exec"}, expand(j.flags)...), "--", "bash", "-ec", j.script)
	p := w.command(args...).start().exits(j.code)
	p.wantOutput(&p.stdout, j.stdout).wantOutput(&p.stderr, j.stderr)
	w.onHost(j.after)
}

func requirePrograms(t *testing.T, names string) {
	for name := range strings.FieldsSeq(names) {
		if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") != "" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
}

func runJobs(t *testing.T, jobs map[string]job) {
	for name, j := range jobs {
		t.Run(name, j.run)
	}
}

// copyPython makes an installation of Python at $prefix, and a virtual environment of it in .venv.
const copyPython = `
	lib=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
	mkdir -p $prefix/bin $prefix/lib && cp /usr/bin/python3 $prefix/bin && ln -s $lib $prefix/lib
	$prefix/bin/python3 -m venv --without-pip .venv`

const installTool = `mkdir -p ~/go/bin && printf '#!/bin/sh\necho linted\n' >~/go/bin/lint && chmod +x ~/go/bin/lint`

func TestEverydayTools(t *testing.T) {
	t.Parallel()
	runJobs(t, map[string]job{
		"a venv of uv's Python": {
			needs: "/usr/bin/python3", before: "prefix=~/.local/share/uv/python/cpython-3" + copyPython,
			script: `.venv/bin/python -c 'import sys; print(sys.base_prefix)'`, stdout: "/uv/python/cpython-3\n",
		},
		"a venv of a Python elsewhere": {
			needs: "/usr/bin/python3", before: "prefix=~/built" + copyPython,
			script: ".venv/bin/python", code: 127, stderr: "if that Python is yours, add --mount",
		},
		"a tool that is not shared": {
			before: installTool, script: "lint | cat", stderr: "/go/bin/lint; --share-tools",
		},
		"a shared tool": {
			before: installTool + "; echo secret >~/go/token", flags: "--share-tools",
			script: `lint; dir=$(dirname $(which lint)); test ! -e $dir/../token; touch $dir/x`,
			code:   1, stdout: "linted\n", stderr: "Read-only file system",
		},
		"Go modules": {
			needs: "go", before: `printf 'module m\nrequire example.com/a v1.0.0\n' >go.mod`,
			script: "go mod download", code: 1, stderr: "--share-go-modules",
		},
		"another user's archive": {
			before: "touch f && tar cf a.tar --owner 4242 --group 4242 f && rm f",
			script: "tar xf a.tar", after: "test -O f",
		},
		"another user, with a mount and a commit": {
			before: "git init -q && echo a >a && chmod 600 a && git add a && git commit -qm one && mkdir ~/data && " +
				"echo b >~/data/b && chmod -R a+rX ~/data",
			flags: "--user 4242:4343 --mount ~/data:/data", env: "EMAIL=e GIT_AUTHOR_NAME=n GIT_COMMITTER_NAME=n",
			script: `id; cat /data/b >>a; git commit -qam two`, stdout: "uid=4242(user) gid=4343",
			after: `test -O a && grep -q b a && git log -1 | grep -q two && test -z "$(git status -s)"`,
		},
		"a user whom the image lacks": {flags: "--user no-such-user", code: 125, stderr: "give --user a number"},
		"the time zone, locale and author": {
			needs: "git", env: "TZ=XYZ-5:30 LC_COLLATE=C LC_TIME=xx_XX.UTF-8 EMAIL=me@example.com GIT_AUTHOR_NAME=Me",
			script: `git init -q; git -c user.name=n commit -q --allow-empty -m a
				git log --format="$LC_COLLATE $LC_TIME %an %ae %ad" --date=format:%z`,
			stdout: "C  Me me@example.com +0530\n",
		},
		"git's default branch": {
			before: "git config --global init.defaultBranch trunk", script: "git init -q; git branch --show-current",
			stdout: "trunk\n",
		},
		"a login shell keeps its PATH": {script: `test "$(bash -lc 'echo $PATH')" = "$PATH"`},
	})
}

func TestUmaskOfACommandAndOfAShellStartedEarly(t *testing.T) {
	w := newWorld(t)
	w.model("task *\ndelay 300ms\n$ touch by-model; mkdir dir\n= done")
	w.onHost(`umask 027; nestbox exec -- touch by-exec; nestbox run task`)
	w.hostPrints("stat -c %a by-exec by-model dir", "640\n640\n750\n")
}

func TestWorkspaceKeepsItsPathBelowVarTmp(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("/var/tmp", "e2e-") //nolint:usetesting // The place is the point.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	check(t, err)
	worldAround(t, dir).command("exec", "--", "sh", "-ec", "touch /var/tmp/a /tmp/a; realpath .").
		start().exits(0).printed(dir + "\n")
}

func TestAuthorityOfTheHostIsTrustedWithoutItsKey(t *testing.T) {
	w := newWorld(t)
	requirePrograms(t, "curl")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("trusted"))
	}))
	defer server.Close()
	file := filepath.Join(w.home, "ca.pem")
	check(t, os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})...), 0o600))
	w.env = append(w.env, "SSL_CERT_FILE="+file)
	w.command("exec", "--allow-host", server.Listener.Addr().String(), "--", "sh", "-ec",
		`curl -sS --noproxy '' `+server.URL+`; ! grep PRIVATE $SSL_CERT_FILE`).start().exits(0).printed("trusted")
}

func TestZoneAndUserOfAnotherImage(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "TZ=Asia/Kolkata")
	w.command("exec", "--image", containertest.Debian(t), "--user", "nobody", "--", "sh", "-c", "date +%z; id -u").
		start().exits(0).printed("+0530\n65534\n")
}

const (
	nodePackage = `mkdir p && cd p && printf '#!/usr/bin/env node\nconsole.log("hello")\n' >hello.js &&
		echo '{"name": "hello", "version": "1.0.0", "bin": "hello.js"}' >package.json`
	// wheel needs no build, and so no download.
	wheel = `mkdir -p w/hello-1.dist-info && cd w && echo 'def main(): print("hello")' >hello.py &&
		cd hello-1.dist-info &&
		printf 'Metadata-Version: 2.1\nName: hello\nVersion: 1\n' >METADATA && touch RECORD &&
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >WHEEL &&
		printf '[console_scripts]\nhello = hello:main\n' >entry_points.txt && cd .. &&
		/usr/bin/python3 -m zipfile -c ../hello-1-py3-none-any.whl * && cd ..`
	postgres = `PATH=$PATH:$(echo /usr/lib/postgresql/*/bin); initdb -N -D data >/dev/null
		pg_ctl -D data -o '-k /tmp' -l /tmp/log -w start; psql -h /tmp -Atc "select 6 * 7" postgres
		pg_ctl -D data stop`
)

func TestEnvironmentsEverydayTools(t *testing.T) {
	if !inSuite("environments") {
		t.Skip("this is in the suite environments")
	}
	t.Parallel()
	home, _ := os.UserHomeDir()
	runJobs(t, map[string]job{
		"chromium": {
			needs: "chromium", before: "echo '<h1>hello</h1>' >a.html",
			script: `chromium --version; chromium --headless --screenshot=a.png a.html`, stdout: "Chromium",
			after: "head -c 4 a.png | grep -q PNG",
		},
		"npm -g": {
			needs: "npm", before: nodePackage, script: "npm ls -g; npm install -g ./p; hello", stdout: "\nhello\n",
		},
		"npx of a global package, and its upgrade": {
			needs: "npm", before: nodePackage + " && npm install -g --prefix ~/global ./$(npm pack -s)",
			flags: "--share-tools", env: "PATH=~/global/bin:" + os.Getenv("PATH"), stdout: "hello\nnewer\n",
			script: `npm ls -g | grep -q hello@1; npx --offline hello
				sed -i s/hello/newer/ p/hello.js; npm install -sg ./p; hello`,
		},
		"pip": {
			needs: "/usr/bin/pip3", before: wheel, script: "pip3 install -q *.whl; hello", stdout: "hello\n",
		},
		"pip --user on the host": {
			needs: "/usr/bin/pip3", before: wheel + " && /usr/bin/pip3 install -q --user --break-system-packages *.whl",
			flags: "--share-tools", script: "hello", stdout: "hello\n",
		},
		"a venv's tool on the host": {
			needs: "/usr/bin/pip3", flags: "--share-tools", script: "hello", stdout: "hello\n",
			before: wheel + ` && venv=~/.local/pipx/venvs/hello && /usr/bin/python3 -m venv $venv &&
				$venv/bin/pip install -q *.whl && mkdir ~/.local/bin && ln -s $venv/bin/hello ~/.local/bin`,
		},
		"go install": {
			needs: "go", script: "go install; hello 2>&1", stdout: "hello\n",
			before: `echo 'module hello' >go.mod; echo 'package main; func main() { println("hello") }' >main.go`,
		},
		"cargo install": {
			needs: "cargo", env: "RUSTUP_HOME=" + home + "/.rustup",
			script: "cargo new -q hello; cargo install -q --path hello; hello", stdout: "Hello, world!",
		},
		"gem install": {
			needs: "gem", script: "gem build -q hello.gemspec; gem install -l *.gem; hello", stdout: "\nhello\n",
			before: `mkdir bin; printf '#!/usr/bin/env ruby\nputs "hello"\n' >bin/hello; echo 'Gem::Specification.new {
				|s| s.name = s.summary = s.author = s.executable = "hello"; s.version = "1" }' >hello.gemspec`,
		},
		"initdb as root": {asRoot: true, script: postgres, code: 1, stderr: "add --user 1000"},
		"initdb as another user": {
			flags: "--user 1000", script: postgres, stdout: "42\n", after: "test -O data/PG_VERSION",
		},
		"php's modules": {needs: "php", script: "php -m", stdout: "\ntokenizer\n"},
		"gcc": {
			needs: "gcc", script: `echo 'int main() { return 7; }' | gcc -xc -; ./a.out`, code: 7,
		},
		"java and maven": {
			needs: "javac mvn", before: `echo 'class A { public static void main(String[] a) {} }' >A.java`,
			script: "java A.java; mvn -v", stdout: "Apache Maven",
		},
		"perl": {needs: "perl", script: `perl -MNet::Config -MPOSIX -e 'print floor(1.5)'`, stdout: "1"},
		"man": {
			needs: "man", before: `printf '.TH A 1\n.SH NAME\nhello\n' >a.1`, script: "man ./a.1", stdout: "hello",
		},
		"fonts": {needs: "fc-match", script: "fc-match sans", stdout: "tf: "},
	})
}
