package hostroot

import "testing"

func TestProgramsAsTheyAreInstalled(t *testing.T) {
	const (
		node = ": #!/usr/bin/env node"
		nvm  = "/home/.nvm/versions/node/v22.1.0"
		bun  = "/home/.bun/install/global/node_modules"
		pnpm = "/home/.local/share/pnpm/global/5/.pnpm"
		brew = "/home/.linuxbrew"
	)
	for name, c := range map[string]struct {
		files            []string
		env, argv, binds string
	}{
		"a native installer, off the PATH": {
			files: []string{
				"/home/.local/bin/a -> /home/.local/share/a/versions/2.1", "/home/.local/share/a/versions/2.1",
			},
			argv: "/home/.local/share/a/versions/2.1", binds: "/home/.local/share/a/versions/2.1",
		},
		"a download, which the PATH chooses": {
			files: []string{"/opt/x/a", "/opt/x/other", "/home/.opencode/bin/a"}, env: "PATH=/opt/x",
			argv: "/opt/x/a", binds: "/opt/x/a",
		},
		"a package with helpers, beside a login": {
			files: []string{
				"/home/.local/bin/a -> /home/.codex/current/bin/a", "/home/.codex/current -> v1",
				"/home/.codex/auth.json", "/home/.codex/v1/bin/a", "/home/.codex/v1/codex-package.json",
			},
			argv: "/home/.codex/v1/bin/a", binds: "/home/.codex/v1",
		},
		"npm with the system's node": {
			files: []string{
				"/usr/bin/node", "/usr/bin/a -> ../lib/node_modules/a/cli.js", "/usr/lib/node_modules/a/cli.js" + node,
			},
			argv: "/usr/lib/node_modules/a/cli.js", binds: "/usr/lib/node_modules/a",
		},
		"npm under nvm, outside a login shell": {
			files: []string{
				nvm + "/bin/node", nvm + "/bin/a -> ../lib/node_modules/@s/a/cli.js", nvm + "/etc/npmrc",
				nvm + "/lib/node_modules/@s/a/cli.js: #!/usr/bin/env -S node --no-warnings",
			},
			argv:  nvm + "/bin/node --no-warnings " + nvm + "/lib/node_modules/@s/a/cli.js",
			binds: nvm + "/lib/node_modules/@s/a " + nvm + "/bin/node",
		},
		"Bun, with the binary in another package": {
			files: []string{
				"/home/.bun/bin/a -> " + bun + "/@s/a/a.js", bun + "/@s/a/a.js" + node, bun + "/@s/a-linux/a",
			},
			argv: bun + "/@s/a/a.js", binds: bun,
		},
		"pnpm's script": {
			files: []string{
				"/home/.local/share/pnpm/a: #!/bin/sh\nexec node  \"$basedir/global/5/node_modules/a/a.js\" \"$*\"\n",
				"/home/.local/share/pnpm/global/5/node_modules/a -> ../.pnpm/a1/node_modules/a",
				pnpm + "/a1/node_modules/a/a.js" + node, pnpm + "/a1/node_modules/b -> ../../b1/node_modules/b",
				pnpm + "/b1/node_modules/b/b",
			},
			argv: pnpm + "/a1/node_modules/a/a.js", binds: pnpm + "/a1/node_modules " + pnpm + "/b1/node_modules/b",
		},
		"the user's script, which has a key": {
			files: []string{"/home/bin/a: #!/bin/bash\nKEY=secret exec $HOME/a.real \"$*\"", "/home/a.real"},
			argv:  "/home/a.real", binds: "/home/a.real",
		},
		"a Homebrew cask": {
			files: []string{brew + "/bin/a -> ../Caskroom/a/1/a", brew + "/Caskroom/a/1/a", brew + "/Cellar/"},
			env:   "PATH=" + brew + "/bin", argv: brew + "/Caskroom/a/1/a",
			binds: brew + "/bin " + brew + "/Cellar " + brew + "/Caskroom/a/1/a",
		},
		"Volta": {
			files: []string{
				"/home/.volta/bin/a -> volta-shim", "/home/.volta/bin/volta-shim", "/home/.volta/tools/image/node/22/",
				"/home/.volta/tools/image/packages/@s/a/bin/a -> ../lib/node_modules/@s/a/a",
				"/home/.volta/tools/image/packages/@s/a/lib/node_modules/@s/a/a",
			},
			env: "PATH=/home/.volta/bin", argv: "/home/.volta/tools/image/packages/@s/a/lib/node_modules/@s/a/a",
			binds: "/home/.volta/tools/image/packages/@s/a/lib/node_modules/@s/a",
		},
		"a link in the workspace": {
			files: []string{"/ws/bin/a -> /home/private", "/home/private"}, env: "PATH=/ws/bin",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newToolHost(t, c.env, c.files...)
			found, ok := detect(h.root, h.root+"/ws", false).program("a")
			if ok != (c.argv != "") {
				t.Errorf("found is %v", ok)
			}
			h.want("argv", found.Argv, c.argv)
			h.want("binds", found.Binds, c.binds)
		})
	}
}
