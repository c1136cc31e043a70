package gitsettings

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// prelude makes the repository ~/ws, and a file that no container may get.
const prelude = `echo canary >notes; git init -qb main --template= ws; cd ws; mkdir .git/hooks
	global() { git config --global "$@"; }
	hook() { mkdir -p "${1%/*}"; echo "${2:-exit}" >"$1"; chmod +x "$1"; }` + "\n"

// prepare runs setup in the repository. In env, ~ stands for the home directory.
func prepare(t *testing.T, setup string, env ...string) (o Options, home string) {
	t.Parallel()
	home, err := locate.Resolve(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	o = Options{
		Git: "git", Env: []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1"},
		Root: home + "/ws", GitDir: home + "/ws/.git", Common: home + "/ws/.git", Writable: []string{home + "/mounted"},
		Secret: func(path string) bool { return strings.HasSuffix(path, ".env") },
	}
	cmd := exec.Command("sh", "-ec", prelude+setup)
	cmd.Dir, cmd.Env = home, append([]string{"PATH=" + os.Getenv("PATH")}, o.Env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, variable := range env {
		o.Env = append(o.Env, strings.ReplaceAll(variable, "~", home))
	}
	return o, home
}

func load(t *testing.T, setup string, env ...string) (s *Settings, home string) {
	o, home := prepare(t, setup, env...)
	s, err := Load(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return s, home
}

func wantWarning(t *testing.T, s *Settings, want string) {
	t.Helper()
	if got := strings.Join(s.Warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("the warnings are %q, want %q", got, want)
	}
}

func TestEveryScopeCounts(t *testing.T) {
	const files = "git config -f ~/right user.email right; git config -f ~/wrong user.email wrong\n"
	const overruled = "global user.email wrong; "
	for name, c := range map[string]struct{ setup, env string }{
		"system":  {"", "GIT_CONFIG_NOSYSTEM=0 GIT_CONFIG_SYSTEM=~/right"},
		"global":  {"global user.email right", "EMAIL=wrong GIT_CONFIG=~/wrong GIT_DIR=/nowhere"},
		"moved":   {overruled, "GIT_CONFIG_GLOBAL=~/right"},
		"xdg":     {"mkdir -p ~/x/git; cp ~/right ~/x/git/config", "XDG_CONFIG_HOME=~/x"},
		"include": {overruled + "global include.path right", ""},
		"gitdir":  {"global 'includeIf.gitdir:~/ws/.path' right; global 'includeIf.gitdir:~/other/.path' wrong", ""},
		"folded":  {"global includeIf.gitdir/i:WS/.path right", ""},
		"linked":  {"ln -s ws ~/short; global 'includeIf.gitdir:~/short/.path' right", "PWD=~/short"},
		"branch":  {"global includeIf.onbranch:main.path right; global includeIf.onbranch:side.path wrong", ""},
		"remote": {"git remote add o https://example.com/work/r; " +
			"global 'includeIf.hasconfig:remote.*.url:https://example.com/work/**.path' right", ""},
		"tracked":    {overruled + "cp ~/right shared; git config include.path ../shared", ""},
		"masked":     {"global user.email right; cp ~/wrong a.env; git config include.path ../a.env", ""},
		"worktree":   {"git config extensions.worktreeConfig true; git config --worktree user.email right", ""},
		"count":      {overruled, "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=user.email GIT_CONFIG_VALUE_0=right"},
		"parameters": {"git config user.email wrong", "GIT_CONFIG_PARAMETERS='user.email=right'"},
		"email":      {"", "EMAIL=right"},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := load(t, files+c.setup, strings.Fields(c.env)...)
			sections, err := gitconfig.Parse(s.Config)
			if got, _ := gitconfig.Get(sections, "user", "email"); got.Value != "right" {
				t.Errorf("got %v:\n%s", err, s.Config)
			}
		})
	}
}

func TestNoProgramOrCredentialIsCarriedOrRun(t *testing.T) {
	s, home := load(t, `rm .git/config; for key in core.pager pager.config core.fsmonitor core.editor core.sshCommand \
			alias.config credential.helper gpg.program merge.m.driver diff.d.textconv trailer.t.cmd filter.f.clean \
			http.extraHeader user.signingKey sendemail.smtpPass; do global $key "touch $HOME/ran"; done
		global core.autocrlf input; global merge.ours.driver true; global remote.o.url https://me:pass@example.com/r
		printf '[commit]\ngpgSign\n[trace2]\nnormalTarget = %s/ran\n' "$HOME" >>~/.gitconfig`, "GIT_AUTHOR_NAME=A")
	const want = "[core]\n\tautocrlf = \"input\"\n[merge \"m\"]\n\tdriver = \"" + refusingDriver + "\"\n" +
		"[merge \"ours\"]\n\tdriver = \"true\"\n" +
		"[remote \"o\"]\n\turl = \"https://example.com/r\"\n[author]\n\tname = \"A\"\n"
	if s.Config != want || !s.Signs || !reflect.DeepEqual(s.Filters, []Filter{{Name: "f", Cleans: true}}) {
		t.Errorf("got %+v", s)
	}
	if _, err := os.Stat(home + "/ran"); err == nil {
		t.Error("a setting had an effect on the host")
	}
}

func TestOlderGitAcceptsTheSettings(t *testing.T) {
	for setting, want := range map[string]string{
		"merge.conflictStyle=zdiff3": `conflictstyle = "diff3"`,
		"merge.conflictStyle=merge":  `conflictstyle = "merge"`,
		"core.commentChar=//":        `commentstring = "//"`,
		"core.commentChar=§":         `commentstring = "§"`,
		"core.commentChar=;":         `commentchar = ";"`,
		"core.commentChar=auto":      `commentchar = "auto"`,
	} {
		e := parseEntry(strings.Replace(strings.ToLower(setting), "=", "\n", 1))
		_, got, _ := strings.Cut(carried([]entry{e}), "\t")
		if got != want+"\n" {
			t.Errorf("%s: got %q", setting, got)
		}
	}
}

func TestIgnoreFile(t *testing.T) {
	const chosen, secret = "a command could have chosen it", "looks like a secret"
	for name, c := range map[string]struct{ setup, data, path, warning string }{
		"default": {setup: "mkdir -p ~/.config/git; echo a >~/.config/git/ignore", data: "a\n"},
		"global":  {setup: "echo a >~/i; ln -s i ~/link; global core.excludesFile '~/link'", data: "a\n"},
		"local":   {setup: "echo a >~/.gitignore; git config core.excludesFile ../.gitignore", data: "a\n"},
		"missing": {setup: "global core.excludesFile '~/notes/none'"},
		"null":    {setup: "git config core.excludesFile /dev/null"},
		"workspace": {
			setup: "ln -s ../notes mine; global core.excludesFile mine", path: "mine",
		},
		"into the workspace": {setup: "touch i; ln -s ws/i ~/i; global core.excludesFile '~/i'", path: "~/ws/i"},
		"secret's name":      {setup: "cp ~/notes ~/a.env; global core.excludesFile ~/a.env", warning: secret},
		"private key": {
			setup: "echo '-----BEGIN RSA PRIVATE KEY-----' >~/k; global core.excludesFile ~/k", warning: secret,
		},
		"fifo":              {setup: "mkfifo ~/i; global core.excludesFile ~/i", warning: "not a regular file"},
		"from the .git":     {setup: "git config core.excludesFile ~/notes", warning: chosen},
		"git's own secrets": {setup: "git config core.excludesFile .git/config", warning: chosen},
		"from the workspace": {
			setup: "git config -f c core.excludesFile ~/notes; global include.path ws/c", warning: chosen,
		},
		"from a linked file": {
			setup: "git config -f c core.excludesFile ~/notes; ln -s ws/c ~/.gitconfig", warning: chosen,
		},
		"from an include's include": {
			setup: "git config -f ~/d core.excludesFile ~/notes; git config -f c include.path ~/d; " +
				"global include.path ws/c", warning: chosen,
		},
		"well named, from the workspace": {
			setup: "cp ~/notes ~/.gitignore; git config -f c core.excludesFile ~/.gitignore; " +
				"global include.path ws/c", warning: chosen,
		},
		"well named, from an include's include": {
			setup: "cp ~/notes ~/.gitignore; git config -f ~/d core.excludesFile ~/.gitignore; " +
				"git config -f c include.path ~/d; git config include.path ../c", warning: chosen,
		},
		"well named, through the workspace": {
			setup:   "cp ~/notes ~/.gitignore; ln -s ../.gitignore i; ln -s ws/i ~/i; global core.excludesFile ~/i",
			warning: chosen,
		},
		"beside a workspace file": {
			setup: "echo a >~/.gitignore; git config -f c user.name n; git config include.path ../c; " +
				"printf '[core]\\nexcludesFile = ~/.gitignore\\n' >>.git/config", data: "a\n",
		},
		"attributes from the workspace": {
			setup: "cp ~/notes ~/attributes; git config -f c core.attributesFile ~/attributes; " +
				"global include.path ws/c", warning: chosen,
		},
		"through a writable link": {
			setup:   "mkdir ~/mounted; ln -s ../notes ~/mounted/ignore; global core.excludesFile ~/mounted/ignore",
			warning: chosen,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, home := load(t, c.setup)
			if string(s.Ignore.Data) != c.data || s.Ignore.Path != strings.ReplaceAll(c.path, "~", home) {
				t.Errorf("got %q", s.Ignore)
			}
			wantWarning(t, s, c.warning)
		})
	}
}

func TestHooksBringNoOtherFiles(t *testing.T) {
	for name, c := range map[string]struct{ setup, names, warning string }{
		"samples":  {setup: "hook .git/hooks/pre-commit.sample"},
		"off":      {setup: "hook .git/hooks/pre-commit; global core.hooksPath /dev/null"},
		"no hooks": {setup: "hook ~/src/hooks/useState.js; git config core.hooksPath ~/src/hooks"},
		"home":     {setup: "hook ~/commit-msg; global core.hooksPath '~'", names: "commit-msg"},
		"secret":   {"hook .git/hooks/pre-push; hook .git/hooks/a.env", "pre-push", "looks like a secret"},
		"link":     {setup: "hook ~/bin/pre-push.sh; ln -s ~/bin/pre-push.sh .git/hooks/pre-push", names: "pre-push"},
		"bad link": {"chmod +x ~/notes; ln -s ~/notes .git/hooks/pre-push", "", "does not look like a hook"},
		"webhook":  {"hook ~/hooks/webhook; ln -s ~/hooks/webhook .git/hooks/pre-push", "", "does not look like"},
		"config":   {"ln -s ../config .git/hooks/pre-push", "", "does not look like a hook"},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := load(t, c.setup)
			var names []string
			for _, hook := range s.Hooks {
				names = append(names, hook.Name)
			}
			if strings.Join(names, " ") != c.names {
				t.Errorf("got %q", names)
			}
			wantWarning(t, s, c.warning)
		})
	}
}

func TestCommandsCannotRedirectHooks(t *testing.T) {
	const setup = "hook ~/bin/slack-webhook.sh token; hook ~/hooks/pre-commit token; mkdir scripts ~/mounted\n"
	const linked = "ln -s ../../scripts/pre-commit .git/hooks; "
	for name, redirect := range map[string]string{
		"link":          linked + "ln -s ~/bin/slack-webhook.sh scripts/pre-commit",
		"link's parent": linked + "rmdir scripts; ln -s ~/hooks scripts",
		"main worktree": linked + "ln -s ~/hooks/pre-commit scripts; mkdir ~/linked",
		"mount":         "ln -s ~/mounted/pre-commit .git/hooks; ln -s ~/hooks/pre-commit ~/mounted",
		"directory":     "rmdir .git/hooks; ln -s ../githooks .git/hooks; ln -s ~/hooks githooks",
		"mounted path":  "global core.hooksPath ~/mounted/hooks; ln -s ~/hooks ~/mounted",
		"setting":       "git config include.path ../shared; git config -f shared core.hooksPath ~/hooks",
	} {
		t.Run(name, func(t *testing.T) {
			o, home := prepare(t, setup+redirect)
			if name == "main worktree" {
				o.Root = home + "/linked"
			}
			s, err := Load(t.Context(), o)
			if err != nil || len(s.Hooks) > 0 {
				t.Fatalf("got %+v, %v", s, err)
			}
			wantWarning(t, s, "a command could have chosen it")
		})
	}
}

func TestLFSStore(t *testing.T) {
	const chosen = "a command could have chosen"
	for name, c := range map[string]struct{ setup, store, warning string }{
		"default":   {store: "ws/.git/lfs"},
		"relative":  {setup: "git config lfs.storage big", store: "ws/.git/big"},
		"global":    {setup: "global lfs.storage ~/store", store: "store"},
		"local":     {setup: "git config lfs.storage ~/store", warning: chosen},
		"git's own": {setup: "git config lfs.storage .", warning: chosen},
		"link":      {setup: "ln -s ~ .git/lfs", warning: chosen},
		"workspace": {setup: "global lfs.storage ~/ws/store", warning: chosen},
		"extension": {setup: "global lfs.extension.x.clean x", warning: "extension"},
	} {
		t.Run(name, func(t *testing.T) {
			s, home := load(t, "global filter.lfs.process 'git-lfs filter-process'; "+c.setup)
			want := Settings{Filters: []Filter{{"lfs", true, true}}}
			if c.store != "" {
				want = Settings{LFS: &LFS{Store: filepath.Join(home, c.store)}}
			}
			if !reflect.DeepEqual(Settings{LFS: s.LFS, Filters: s.Filters}, want) {
				t.Errorf("got %+v and %v", s.LFS, s.Filters)
			}
			wantWarning(t, s, c.warning)
		})
	}
}

func TestUnreadableSettingsAreAnError(t *testing.T) {
	for name, setup := range map[string]string{
		"syntax": "echo '[oops' >~/.gitconfig", "fifo": "global include.path ws/pipe; mkfifo pipe",
	} {
		t.Run(name, func(t *testing.T) {
			o, _ := prepare(t, setup)
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			if _, err := Load(ctx, o); err == nil || !strings.Contains(err.Error(), "git config --list") {
				t.Errorf("got %v", err)
			}
		})
	}
}
