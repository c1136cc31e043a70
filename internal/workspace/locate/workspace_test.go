package locate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// tree makes files in a new directory. A name that ends in a slash is a directory, and @ in a file's content stands for
// the new directory.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	top, err := Resolve(t.TempDir())
	must(t, err)
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(top+"/"+name), 0o755))
		if !strings.HasSuffix(name, "/") {
			must(t, os.WriteFile(top+"/"+name, []byte(strings.ReplaceAll(content, "@", top)), 0o644))
		}
	}
	return top
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLocate(t *testing.T) {
	top := tree(t, map[string]string{
		"repo/.git/": "", "repo/sub/": "", "plain/": "", "file": "", "users/me/.git/": "", "users/me/notes/": "",
	})
	must(t, os.Symlink("repo/sub", top+"/link"))
	t.Setenv("HOME", top+"/users/me")
	for _, test := range []struct{ name, cwd, named, root, dir, problem string }{
		{name: "repository around the directory", cwd: "/repo/sub", root: "/repo", dir: "/repo/sub"},
		{name: "through a link", cwd: "/link", root: "/repo", dir: "/repo/sub"},
		{name: "no repository", cwd: "/plain", root: "/plain", dir: "/plain"},
		{name: "exactly the named directory", cwd: "/repo", named: "sub", root: "/repo/sub", dir: "/repo/sub"},
		{name: "home", cwd: "/users/me", problem: "holds all of your files"},
		{name: "above home", cwd: "/users", problem: "holds all of your files"},
		{name: "home as a repository", cwd: "/users/me/notes", problem: "holds all of your files"},
		{name: "home by name", cwd: "/users/me", named: ".", root: "/users/me", dir: "/users/me"},
		{name: "root", cwd: strings.Repeat("/..", 30), problem: "holds all of your files"},
		{name: "root by name", named: "/", problem: "cannot be the workspace"},
		{name: "missing", named: "missing", problem: "give -C a directory that exists"},
		{name: "a file", named: "file", problem: "is not a directory"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Chdir(filepath.Clean(top + test.cwd))
			root, dir, err := Locate(test.named)
			if test.problem != "" {
				if err == nil || !strings.Contains(err.Error(), test.problem) {
					t.Errorf("got %s, %v; want an error with %q", root, err, test.problem)
				}
			} else if err != nil || root != top+test.root || dir != top+test.dir {
				t.Errorf("got %s, %s, %v", root, dir, err)
			}
		})
	}
}

func TestFindGit(t *testing.T) {
	type files = map[string]string
	submodule := func(config string) files { return files{"ws/.git": "gitdir: ../m", "m/HEAD": "", "m/config": config} }
	for _, test := range []struct {
		name  string
		files map[string]string
		git   string
		warns bool
	}{
		{"nested repositories", files{"ws/.git/x/.git/": "", "ws/a/b/.git/": ""}, "ws/.git ws/a/b/.git", false},
		{"its own submodule", files{
			"ws/.git/modules/m/": "", "ws/m/.git": "gitdir: ../.git/modules/m\n",
		}, "ws/.git ws/m/.git", false},
		{"a git directory by another name", files{
			"ws/.git": "gitdir: .bare", "ws/.bare/": "",
		}, "ws/.bare ws/.git", false},
		{"linked worktree", files{
			"ws/.git": "gitdir: @/main/worktrees/w\n", "main/worktrees/w/commondir": "../..\n",
			"main/worktrees/w/gitdir": "@/ws/.git\n",
		}, "main ws/.git", false},
		{"another directory's worktree", files{
			"ws/.git": "gitdir: @/main/worktrees/w\n", "main/worktrees/w/commondir": "../..\n",
			"main/worktrees/w/gitdir": "@/other/.git\n", "other/.git": "",
		}, "ws/.git", true},
		{"submodule", submodule("[core]\n\tworktree = ../ws\n"), "m ws/.git", false},
		{"a quoted worktree", submodule("[Core]\r\nWorkTree=\"../ws\" ; why\r\n"), "m ws/.git", false},
		{"a worktree in another section", submodule("[alias]\n\tworktree = ../ws\n"), "ws/.git", true},
		{"a damaged configuration", submodule("[core]\n\tworktree = ../ws\n[\n"), "ws/.git", true},
		{"any directory of the host", files{"ws/.git": "gitdir: @/private", "private/HEAD": ""}, "ws/.git", true},
		{"a nested pointer outside", files{"ws/a/.git": "gitdir: @/private", "private/": ""}, "ws/a/.git", false},
		{"a common directory named from inside", files{
			"ws/.git": "gitdir: g", "ws/g/commondir": "@/private", "private/": "",
		}, "ws/.git ws/g", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			top := tree(t, test.files)
			w, err := Find(top + "/ws")
			must(t, err)
			var git []string
			for _, path := range w.Git {
				git = append(git, strings.TrimPrefix(path, top+"/"))
			}
			if strings.Join(git, " ") != test.git || len(w.Warnings) > 0 != test.warns {
				t.Errorf("got %q with the warnings %q, want %q", git, w.Warnings, test.git)
			}
		})
	}
}

func TestAnUnsearchableDirectoryIsProtectedWhole(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("no directory is closed to root")
	}
	top := tree(t, map[string]string{"closed/lib/.git/": "", "listed/a/.git/": "", "listed/b/": ""})
	for name, mode := range map[string]os.FileMode{"/closed": 0, "/listed": 0o400} {
		must(t, os.Chmod(top+name, mode))
		t.Cleanup(func() { must(t, os.Chmod(top+name, 0o700)) })
	}
	w, err := Find(top)
	must(t, err)
	if !slices.Equal(w.Git, []string{top + "/closed", top + "/listed"}) || len(w.Warnings) != 2 {
		t.Errorf("got %q with the warnings %q", w.Git, w.Warnings)
	}
}

func TestReadFileStaysInside(t *testing.T) {
	top := tree(t, map[string]string{"ws/file": "12345", "outside": "secret"})
	must(t, os.Symlink("../outside", top+"/ws/link"))
	must(t, syscall.Mkfifo(top+"/ws/fifo", 0o600))
	for limit, want := range map[int]string{4: "1234", 5: "12345"} {
		data, more, err := ReadFile(top+"/ws", "file", limit)
		if string(data) != want || more != (limit < 5) || err != nil {
			t.Errorf("limit %d: got %q, %v, %v", limit, data, more, err)
		}
	}
	for _, name := range []string{"link", "../outside", "fifo", "."} {
		if data, _, err := ReadFile(top+"/ws", name, 100); err == nil {
			t.Errorf("read %q from %s", data, name)
		}
	}
}
