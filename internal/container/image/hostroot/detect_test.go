package hostroot

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func (h host) detect() Layout { return detect(h.root, h.root+"/ws", false).layout() }

func TestDetect(t *testing.T) {
	for name, c := range map[string]struct {
		files            []string
		env              string
		binds, hide, out string
	}{
		"order, duplicates and what is not mounted": {
			files: []string{
				"/usr/local/bin/", "/usr/local/etc/bin/", "/usr/etc/", "/home/.local/bin/go",
				"/ws/bin/", "/usr/jdk/", "/opt/go/",
			},
			env: "PATH=/home/.local/bin:/bin:.::/usr/local/bin:/usr/bin:/usr/absent:/usr/local/etc/bin:/ws/bin " +
				"JAVA_HOME=/usr/jdk GOROOT=/opt/go",
			binds: "/usr", hide: "/usr/etc /usr/local/etc",
			out: "PATH=/usr/bin:/usr/local/bin:/ws/bin JAVA_HOME=/usr/jdk",
		},
		"rustup": {
			files: []string{
				"/home/.cargo/bin/rustup", `/home/.rustup/settings.toml: default_toolchain = "stable-x86"`,
				"/home/.rustup/toolchains/stable-x86/bin/",
			},
			env:   "PATH=/home/.cargo/bin",
			binds: "/usr /home/.rustup/toolchains/stable-x86",
			out:   "PATH=/home/.rustup/toolchains/stable-x86/bin:/usr/bin",
		},
		"rustup from the distribution, with the workspace's channel": {
			files: []string{
				"/usr/bin/rustup", "/r/toolchains/nightly-x86/bin/", "/r/toolchains/nightly-2025-01-01-x86/bin/",
				"/ws/rust-toolchain.toml: [toolchain]\nchannel = 'nightly' # why",
			},
			env:   "PATH=/usr/bin RUSTUP_HOME=/r",
			binds: "/usr /r/toolchains/nightly-x86", out: "PATH=/r/toolchains/nightly-x86/bin:/usr/bin",
		},
		"nvm": {
			files: []string{"/home/.nvm/versions/node/v22/bin/node", "/home/.nvm/versions/node/v22/etc/npmrc"},
			env:   "PATH=/home/.nvm/versions/node/v22/bin:/home/.nvm/versions/node",
			binds: "/usr /home/.nvm/versions/node/v22", hide: "/home/.nvm/versions/node/v22/etc",
			out: "PATH=/home/.nvm/versions/node/v22/bin:/usr/bin",
		},
		"fnm": {
			files: []string{
				"/f/node-versions/v22/installation/bin/", "/run/shell -> /f/node-versions/v22/installation",
			},
			env:   "PATH=/run/shell/bin FNM_DIR=/f",
			binds: "/usr /f/node-versions/v22", out: "PATH=/f/node-versions/v22/installation/bin:/usr/bin",
		},
		"sdkman": {
			files: []string{"/s/candidates/java/21/bin/", "/s/candidates/java/current -> 21"},
			env:   "PATH=/s/candidates/java/current/bin JAVA_HOME=/s/candidates/java/current SDKMAN_DIR=/s",
			binds: "/usr /s/candidates/java/21",
			out:   "PATH=/s/candidates/java/21/bin:/usr/bin JAVA_HOME=/s/candidates/java/21",
		},
		"asdf": {
			files: []string{
				"/a/shims/", "/a/installs/golang/1.1/go/bin/", "/a/installs/golang/1.2/go/bin/",
				"/a/installs/ruby/3/bin/",
				"/home/.tool-versions: golang 1.1\nruby 3", "/ws/.tool-versions: golang 9 1.2 # new\n.. shims",
			},
			env:   "PATH=/a/shims ASDF_DATA_DIR=/a",
			binds: "/usr /a/installs/golang/1.2 /a/installs/ruby/3",
			out:   "PATH=/a/installs/golang/1.2/go/bin:/a/installs/ruby/3/bin:/usr/bin",
		},
		"mise": {
			files: []string{
				"/m/shims/", "/m/installs/node/22.1/bin/", "/m/installs/jq/1.7/jq", "/m/installs/jq/latest -> 1.7",
				"/ws/.tool-versions: nodejs 22", "/home/.config/mise/config.toml: [tools]\njq = \"latest\"",
			},
			env:   "PATH=/m/shims MISE_DATA_DIR=/m",
			binds: "/usr /m/installs/node/22.1 /m/installs/jq/1.7",
			out:   "PATH=/m/installs/node/22.1/bin:/m/installs/jq/1.7:/usr/bin",
		},
		"GitHub's tool cache": {
			files: []string{"/t/Python/3.12/x64/bin/"},
			env:   "PATH=/t/Python/3.12/x64:/t/Python/3.12/x64/bin RUNNER_TOOL_CACHE=/t",
			binds: "/usr /t/Python/3.12/x64", out: "PATH=/t/Python/3.12/x64:/t/Python/3.12/x64/bin:/usr/bin",
		},
		"a Go root behind a link": {
			files: []string{"/opt/go/bin/go", "/opt/go/VERSION", "/opt/go/pkg/tool/", "/home/bin/go -> /opt/go/bin/go"},
			env:   "PATH=/home/bin GOROOT=/opt/go",
			binds: "/usr /opt/go", out: "PATH=/opt/go/bin:/usr/bin GOROOT=/opt/go",
		},
		"a home directory that looks like a Go root": {
			files: []string{"/home/bin/go", "/home/VERSION", "/home/pkg/tool/"},
			env:   "PATH=/home/bin",
			binds: "/usr", out: "PATH=/usr/bin",
		},
		"a manager behind a link keeps its spelling": {
			files: []string{
				"/disk/py/shims/", "/disk/py/versions/3/bin/", "/disk/py/version: 3", "/home/.pyenv -> /disk/py",
			},
			env:   "PATH=/home/.pyenv/shims",
			binds: "/usr /home/.pyenv/versions/3", out: "PATH=/home/.pyenv/versions/3/bin:/usr/bin",
		},
		"a venv of uv's Python": {
			files: []string{
				"/u/py-3.12.5/bin/python", "/u/py-3.12 -> py-3.12.5", "/ws/.venv/pyvenv.cfg: home = @/u/py-3.12/bin",
			},
			env:   "UV_PYTHON_INSTALL_DIR=/u",
			binds: "/usr /u/py-3.12.5 /u/py-3.12", out: "PATH=/usr/bin",
		},
		"toolchains in the workspace": {
			files: []string{"/ws/go/bin/go", "/ws/go/VERSION", "/ws/go/pkg/tool/", "/ws/nvm/versions/node/v1/bin/"},
			env:   "PATH=/ws/go/bin:/ws/nvm/versions/node/v1/bin NVM_DIR=/ws/nvm",
			binds: "/usr", out: "PATH=/ws/go/bin:/ws/nvm/versions/node/v1/bin:/usr/bin",
		},
		"links through the workspace": {
			files: []string{
				"/opt/go/bin/go", "/opt/go/VERSION", "/opt/go/pkg/tool/",
				"/ws/bin -> /opt/go/bin", "/home/bin -> /ws/bin",
				"/home/tools/go -> /ws/bin/go", "/ws/loop -> loop",
			},
			env:   "PATH=/ws/bin:/home/bin:/home/tools:/ws/loop",
			binds: "/usr", out: "PATH=/usr/bin",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, c.files...)
			h.env(strings.Fields(c.env)...)
			layout := h.detect()
			h.want("binds", layout.Binds, c.binds)
			h.want("hide", layout.Hide, c.hide)
			h.want("env", layout.Env, c.out)
		})
	}
}

func pyenvHost(t *testing.T, entries ...string) host {
	h := newHost(t, "/p/shims/", "/p/version: 3.1.4", "/secret/bin/python", "/secret/name: 3.11.9",
		"/secret/pyvenv.cfg: home = @/p/versions/3.11.9/bin", "/p/versions/out -> /secret")
	for _, version := range []string{"3.1.4", "3.11.9", "3.11.10", "3.11.10t"} {
		h.add("/p/versions/" + version + "/bin/python")
	}
	h.add(entries...)
	h.env("PYENV_ROOT=/p", "PATH=/p/shims")
	return h
}

func (h host) wantPythons(versions ...string) {
	h.Helper()
	h.want("binds", h.detect().Binds, strings.Join(slices.Concat([]string{"/usr"}, versions), " /p/versions/"))
}

func TestWorkspaceChoosesAmongInstalledVersions(t *testing.T) {
	for entry, want := range map[string]string{
		"/ws/.python-version: 3.11.9":                                           "3.11.9",
		"/ws/.python-version: # both\r\n3.11\r\n3.1":                            "3.11.10 3.1.4",
		"/ws/.python-version: system":                                           "",
		"/ws/.python-version: out":                                              "",
		"/ws/.python-version: 4":                                                "3.1.4",
		"/ws/.python-version: .. . ../../secret @/secret":                       "3.1.4",
		"/ws/.python-version: " + strings.Repeat(" ", maxSettingsSize) + "3.11": "3.1.4",
		"/ws/.python-version -> /secret/name":                                   "3.1.4",
		"/ws/.python-version/":                                                  "3.1.4",
		"/ws/.venv/pyvenv.cfg: home = @/p/versions/3.11.9/bin":                  "3.1.4 3.11.9",
		"/ws/.venv/pyvenv.cfg: home = @/secret/bin":                             "3.1.4",
		"/ws/.venv/pyvenv.cfg: home = @/p/versions/../../secret/bin":            "3.1.4",
		"/ws/.venv/pyvenv.cfg: home = @/p/versions/out/bin":                     "3.1.4",
		"/ws/.venv/pyvenv.cfg: home = @/p/versions":                             "3.1.4",
		"/ws/.venv -> /secret":                                                  "3.1.4",
	} {
		t.Run(entry[:min(len(entry), 60)], func(t *testing.T) {
			pyenvHost(t, entry).wantPythons(strings.Fields(want)...)
		})
	}
}

func TestVariableOutranksTheWorkspace(t *testing.T) {
	h := pyenvHost(t, "/ws/.python-version: 3.11.9")
	h.env("PYENV_VERSION=3.11.10t")
	h.wantPythons("3.11.10t")
}

func TestANamedPipeIsNotRead(t *testing.T) {
	h := pyenvHost(t)
	h.must(unix.Mkfifo(h.root+"/ws/.python-version", 0o644))
	h.must(unix.Mkfifo(h.root+"/ws/.venv", 0o644))
	h.wantPythons("3.1.4")
}

func BenchmarkDetect(b *testing.B) {
	workspace := b.TempDir()
	for b.Loop() {
		Detect(workspace)
	}
}
