package hint

import (
	"slices"
	"strings"
	"testing"
)

// tools is a Machine with these programs in a directory that --share-tools mounts.
type tools []string

func (t tools) AbsentProgram(name string) (Absent, bool) {
	return Absent{Path: "/home/me/go/bin/" + name}, slices.Contains(t, name)
}

func (tools) AbsentInterpreter() (Absent, bool) { return Absent{}, false }

func TestAdvise(t *testing.T) {
	const shared = "my-lint; --share-tools"
	failed := func(output string) Command { return Command{Failed: true, Output: "noise\n" + output + "\r\n"} }
	goRefused := []string{"--allow-host @go"}
	for _, c := range []struct {
		Command
		want string
	}{
		{Command{Output: "bash: line 1: my-lint: command not found"}, shared},
		{failed("nestbox: my-lint: command not found"), shared},
		{failed("/bin/sh: 1: my-lint: not found"), shared},
		{failed("zsh:1: command not found: my-lint"), shared},
		{failed("make: my-lint: No such file or directory"), shared},
		{failed("/usr/bin/env: ‘my-lint’: No such file or directory"), shared},
		{failed(`a.go:3: running "my-lint": exec: "my-lint": executable file not found in $PATH`), shared},
		{failed("FileNotFoundError: [Errno 2] No such file or directory: 'my-lint'"), shared},
		{failed("Error: spawn my-lint ENOENT"), shared},
		{failed("error: no such command: `my-lint`"), "cargo-" + shared},
		{failed("bash: nowhere: command not found"), ""},
		{failed("bash: ../go/bin/my-lint: command not found"), ""},
		{failed("initdb: error: cannot be run as root"), "--user"},
		{failed("cp: failed to preserve ownership for 'a'"), "--user"},
		{failed("WARNING: Running pip as the 'root' user"), ""},
		{Command{Output: "cannot be run as root"}, ""},
		{Command{Refused: goRefused}, "--share-go-modules"},
		{Command{Refused: goRefused, Env: []string{"GOPROXY=file:///m"}}, "lacks them too"},
		{Command{Refused: []string{"--allow-host @npm"}}, "--install 'npm ci' --setup-allow-host @npm"},
		{Command{Refused: []string{"--allow-host example.com"}}, ""},
	} {
		a := &Adviser{Machine: tools{"my-lint", "cargo-my-lint"}, AsRoot: true}
		if got := strings.Join(a.Advise(c.Command), "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v gives %q", c, got)
		}
		if again := a.Advise(c.Command); again != nil {
			t.Errorf("%q is given twice", again)
		}
	}
	if got := new(Adviser).Advise(failed("my-lint: not found\ncannot be run as root")); got != nil {
		t.Errorf("another image and user get %q", got)
	}
}

func TestTailIsBounded(t *testing.T) {
	var tail Tail
	for _, size := range []int{1, 100 * tailSize, tailSize, tailSize - 1, 3} {
		_, _ = tail.Write([]byte(strings.Repeat("x", size) + "end"))
		if got := tail.String(); !strings.HasSuffix(got, "xend") || len(got) > 2*tailSize {
			t.Errorf("after %d bytes it has %d", size, len(got))
		}
	}
}
