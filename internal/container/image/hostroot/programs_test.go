package hostroot

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// newToolHost is newHost with every file executable.
func newToolHost(t *testing.T, env string, entries ...string) host {
	h := newHost(t, entries...)
	h.env(strings.Fields(env)...)
	h.must(filepath.WalkDir(h.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = os.Chmod(path, 0o755)
		}
		return err
	}))
	return h
}

func (h host) wantLinks(layout Layout, want string) {
	h.Helper()
	var links []string
	for _, f := range layout.Files {
		links = append(links, "/"+f.Name+">"+f.Link+strings.TrimSpace(string(f.Data)))
	}
	h.want("files", links, want)
}

func TestSharedTools(t *testing.T) {
	for name, c := range map[string]struct {
		files                   []string
		env, binds, path, links string
	}{
		"go and cargo, on the PATH or not": {
			files: []string{"/home/go/bin/a", "/home/go/pkg/x", "/home/.cargo/bin/b", "/home/.cargo/credentials.toml"},
			env:   "PATH=/home/go/bin:/usr/bin",
			binds: "/home/go/bin /home/.cargo/bin", path: "/home/go/bin:/usr/bin:/home/.cargo/bin",
		},
		"a tool of uv or pipx, with its Python": {
			files: []string{
				"/home/.local/bin/ruff -> /home/.local/share/uv/tools/ruff/bin/ruff", "/home/.local/share/keyrings/a",
				"/home/.local/share/uv/tools/ruff/bin/ruff: #!@/home/.local/share/uv/tools/ruff/bin/python",
				"/home/.local/share/uv/tools/ruff/pyvenv.cfg", "/home/.local/share/uv/tools/ruff/uv-receipt.toml",
				"/home/.local/share/uv/tools/ruff/bin/python -> /u/3.12/bin/python", "/u/3.12 -> 3.12.1",
				"/u/3.12.1/bin/python",
			},
			env: "UV_PYTHON_INSTALL_DIR=/u",
			binds: "/home/.local/bin /home/.local/share/uv/tools/ruff/bin " +
				"/home/.local/share/uv/tools/ruff/pyvenv.cfg /u/3.12.1 /u/3.12",
			path: "/usr/bin:/home/.local/bin",
		},
		"pip --user": {
			files: []string{"/home/.local/bin/a", "/home/.local/lib/python3.12/site-packages/"},
			binds: "/home/.local/bin /home/.local/lib", path: "/usr/bin:/home/.local/bin",
			links: "/.nestbox/home/.local/lib/python3.12/site-packages/host.pth>" +
				"/home/.local/lib/python3.12/site-packages",
		},
		"conda": {
			files: []string{"/c/bin/a", "/c/lib/", "/c/conda-meta/state", "/c/.condarc", "/c/etc/", "/c/envs/other/"},
			env:   "PATH=/c/bin", binds: "/c/bin /c/lib", path: "/c/bin:/usr/bin",
		},
		"Homebrew": {
			files: []string{
				"/b/bin/a -> ../Cellar/a/1/bin/a", "/b/Cellar/a/1/bin/a", "/b/opt/", "/b/etc/npmrc", "/b/var/",
			},
			env: "PATH=/b/bin", binds: "/b/bin /b/Cellar /b/opt", path: "/b/bin:/usr/bin",
		},
		"Nix": {
			files: []string{"/nix/store/x-profile/bin/a", "/home/.nix-profile -> /nix/store/x-profile", "/nix/var/"},
			binds: "/nix/store", path: "/usr/bin:/nix/store/x-profile/bin",
		},
		"an npm package, and a link to a link to a lone file": {
			files: []string{
				"/home/bin/a -> /n/node_modules/a/cli.js", "/n/node_modules/a/cli.js", "/n/.npmrc",
				"/home/bin/b -> /home/links/b", "/home/links/b -> /home/src/b", "/home/src/b", "/home/src/.env",
			},
			binds: "/home/bin /n/node_modules /home/src/b", path: "/usr/bin:/home/bin",
			links: "/home/links/b>/home/src/b",
		},
		"a package in /opt": {
			files: []string{"/usr/bin/a -> /opt/firm/app/a", "/opt/firm/app/a", "/opt/firm/other/"},
			binds: "/opt/firm/app", path: "/usr/bin",
		},
		"a project, a manager and the workspace are no tools": {
			files: []string{
				"/home/project/run", "/home/.pyenv/bin/pyenv", "/home/.pyenv/versions/",
				"/ws/a -> /secret/bin/a", "/secret/bin/a", "/home/bin/a -> /ws/a", "/ws/bin -> /secret/bin",
			},
			env:   "PATH=/home/project:/home:/home/.pyenv/bin:/ws/bin",
			binds: "/home/bin", path: "/usr/bin:/home/bin",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newToolHost(t, c.env, c.files...)
			h.want("binds unless shared", h.detect().Binds, "/usr")
			layout := detect(h.root, h.root+"/ws", true).layout()
			h.want("binds", layout.Binds, "/usr "+c.binds)
			h.want("env", layout.Env, "PATH="+c.path)
			h.wantLinks(layout, c.links)
		})
	}
}

func TestInterpretersOfVenvs(t *testing.T) {
	const uv = "/home/.local/share/uv/python/3.12"
	for _, c := range []struct{ venv, python, env, binds, links string }{
		{venv: ".venv", python: uv + "/bin/python3.12", binds: uv},
		{venv: "env-3", python: uv + "/bin/python3.12", binds: uv},
		{venv: "services/api/.venv", python: uv + "/bin/python3.12", binds: uv},
		{venv: ".tox/py312", python: uv + "/bin/python3.12", binds: uv},
		{
			venv: ".venv", python: "/home/.local/bin/python3.12", binds: uv,
			links: "/home/.local/bin/python3.12>" + uv + "/bin/python3.12",
		},
		{venv: ".venv", python: "/home/.rye/py/cpython@3/bin/python3", binds: "/home/.rye/py/cpython@3"},
		{venv: ".venv", python: "/home/miniconda3/envs/a/bin/python", binds: "/home/miniconda3/envs/a/bin"},
		{venv: ".venv", python: "/b/opt/python/bin/python3", env: "HOMEBREW_PREFIX=/b", binds: "/b/Cellar /b/opt"},
		{venv: ".venv", python: "/opt/py/bin/python3", binds: "/opt/py/bin /opt/py/lib"},
		{venv: ".venv", python: "/built/bin/python3", env: "PATH=/built/bin", binds: "/built/bin /built/lib"},

		{venv: ".venv", python: "/built/bin/python3"},
		{venv: ".venv", python: "/b/opt/python/bin/python3"},
		{venv: ".venv", python: "/elsewhere/bin/python"},
		{venv: ".venv", python: "/opt/python3/bin/python3"},
		{venv: ".venv", python: "/opt/firm/bin/python3"},
		{venv: ".venv", python: "/home/.local/bin/python3", env: "PATH=/home/.local/bin"},
		{venv: ".venv", python: "/home/.local/bin/python-secret"},
		{venv: ".venv", python: "/home/.ssh/python"},
	} {
		t.Run(c.venv+c.python+c.env, func(t *testing.T) {
			h := newToolHost(t, c.env, uv+"/bin/python3.12", "/home/.local/bin/python3.12 -> "+uv+"/bin/python3.12",
				"/home/.rye/py/cpython@3/bin/python3", "/home/.ssh/python",
				"/home/.local/bin/python-secret -> /home/.ssh/python",
				"/home/miniconda3/envs/a/bin/python", "/home/miniconda3/envs/a/conda-meta/",
				"/elsewhere/bin/python", "/elsewhere/conda-meta/", "/b/Cellar/", "/b/opt/python/bin/python3",
				"/opt/py/bin/python3", "/opt/py/lib/python3.9/os.py", "/opt/python3 -> /built",
				"/opt/firm/bin/python3", "/opt/firm/lib/python3.9/os.py",
				"/home/.local/bin/python3", "/home/.local/lib/python3.9/os.py",
				"/built/bin/python3", "/built/lib/python3.9/os.py",
				"/ws/"+c.venv+"/pyvenv.cfg: version = 3", "/ws/"+c.venv+"/bin/python -> python3",
				"/ws/"+c.venv+"/bin/python3 -> "+c.python)
			layout := h.detect()
			h.want("binds", layout.Binds, strings.TrimSpace("/usr "+c.binds))
			h.wantLinks(layout, c.links)
		})
	}
}

func TestActiveVenvOutsideTheWorkspace(t *testing.T) {
	h := newToolHost(t, "VIRTUAL_ENV=/v PATH=/v/bin PYENV_ROOT=/p",
		"/v/pyvenv.cfg", "/v/pip.conf", "/v/bin/python -> /p/versions/3/bin/python", "/p/versions/3/bin/python")
	layout := h.detect()
	h.want("binds", layout.Binds, "/usr /v/bin /v/pyvenv.cfg /p/versions/3")
	h.want("env", layout.Env, "PATH=/v/bin:/usr/bin VIRTUAL_ENV=/v")
}

func TestLinkToTheWorkspaceIsRepeated(t *testing.T) {
	h := newHost(t, "/home/code -> /ws", "/ws/sub/", "/ws/alias -> sub")
	t.Chdir(h.root + "/home/code/alias")
	h.wantLinks(h.detect(), "/home/code>/ws")
}

func TestAbsent(t *testing.T) {
	h := newToolHost(t, "PATH=/usr/bin:/home/scripts", "/usr/bin/ls", "/home/go/bin/lint", "/home/scripts/deploy",
		"/built/bin/python3", "/built/lib/python3.9/os.py", "/ws/.venv/pyvenv.cfg: home = @/built/bin")
	for name, want := range map[string]string{
		"ls": " ", "unknown": " ", "../bin/lint": " ",
		"lint": "/home/go/bin/lint ", "deploy": "/home/scripts/deploy /home/scripts",
	} {
		found, _ := absentProgram(h.root, h.root+"/ws", name, false)
		h.want(name, []string{found.Path, found.Mount}, want)
	}
	if found, ok := absentProgram(h.root, h.root+"/ws", "lint", true); ok {
		t.Errorf("a shared program is absent: %v", found)
	}
	found, _ := absentInterpreter(h.root, h.root+"/ws", false)
	h.want("interpreter", []string{found.Path, found.Mount}, "/built/bin/python3 /built")
}
