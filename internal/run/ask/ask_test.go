package ask

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestParse(t *testing.T) {
	for reply, want := range map[string]Proposal{
		"Use {this}:\n```json\n{\"command\": \"awk '{print}'\", \"risk_level\": \"LOW\"}\n```": {
			Command: "awk '{print}'", Risk: "low",
		},
		`{"command": "draft"} or better {"command": "ps", "host": "true"} {"x": 1}`: {Command: "ps", Host: true},
		`{"answer": {"command": "rm 日志", "risk_level": "高风险", "intent": "删除"}}`: {
			Command: "rm 日志", Risk: "high", Intent: "删除",
		},
		`{"command": null, "explanation": "no"}`: {Explanation: "no"},
	} {
		if got, err := Parse(reply); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", reply, got, err)
		}
	}
	for _, reply := range []string{"", "ls", `{"command": "ls`, `{"command": ["ls"]}`, strings.Repeat("{", 1e5)} {
		if got, err := Parse(reply); err == nil {
			t.Errorf("%.40s: got %+v", reply, got)
		}
	}
}

func TestLengthCountsCharacters(t *testing.T) {
	if p := (Proposal{Command: "ls 日志"}); p.Check(5) != nil || p.Check(4) == nil {
		t.Errorf("at 5: %v; at 4: %v", p.Check(5), p.Check(4))
	}
}

func TestHostState(t *testing.T) {
	for script, want := range map[string]string{
		"ps aux | head": "ps", `echo "$(/bin/ss -l)"`: "ss", "timeout 5s env A=b 'top'": "top",
		"bash -lc 'free -m'": "free", "cat /proc/meminfo": "/proc/meminfo", "df -h": "df",
		"watch -n 1 'docker ps'": "docker", "df -h .": "", "grep ip top": "", "xargs grep ps": "",
		"command -v docker": "", "A=1": "", "echo '": "",
	} {
		if got := HostState(script); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestMemory(t *testing.T) {
	var m Memory
	stderr := "start" + strings.Repeat("错", oldStderr)
	turn := func(i int) Turn {
		try := Try{Proposal: Proposal{Command: "x"}, Ran: true, Stdout: fmt.Sprint("out", i), Stderr: stderr}
		return Turn{fmt.Sprint("request", i), []Try{try}}
	}
	for i := range 5 {
		m.Add(turn(i))
	}
	messages, all := m.Messages("", turn(5)), ""
	for i, message := range messages {
		all += message.Text
		if i > 0 && message.Role == messages[i-1].Role {
			t.Errorf("two %s messages in a row", message.Role)
		}
	}
	for text, want := range map[string]int{
		"request0": 1, "request1": 1, "out1": 0, "out2": 1, "out4": 1, "start": 1, stderr[5:]: 6, correct: 1,
	} {
		if got := strings.Count(all, text); got != want {
			t.Errorf("%.20q is there %d times, want %d", text, got, want)
		}
	}
}

func TestSaved(t *testing.T) {
	dir := t.TempDir()
	must(t, Save(dir, "统计", Proposal{Command: "a\n# b\nc", Intent: "one\nrm x", Risk: "high"}))
	loaded := Proposal{Command: "a\n# b\nc", Intent: "one rm x", Risk: "high"}
	if got, err := Load(dir, "统计"); err != nil || got != loaded {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, want := range map[string]string{
		"\ufeff#!/bin/sh\r\n# nestbox-command: 1\r\nls\r\n": "ls", "# nestbox-command: 2\nls": "", "# only": "",
	} {
		must(t, os.WriteFile(filepath.Join(dir, SavedPath("edited")), []byte(text), 0o644))
		if got, err := Load(dir, "edited"); (err != nil) != (want == "") || err == nil && got.Command != want {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	if Save(dir, "../x", Proposal{Command: "ls"}) == nil {
		t.Error("saved under a path")
	}
}

func TestSavedFollowsNoLink(t *testing.T) {
	dir, p := t.TempDir(), Proposal{Command: "ls"}
	must(t, Save(dir, "real", p))
	must(t, os.Symlink("real.sh", filepath.Join(dir, SavedPath("link"))))
	if _, err := Load(dir, "link"); err == nil {
		t.Error("read through a link")
	}
	must(t, Save(dir, "link", Proposal{Command: "pwd"}))
	if got, _ := Load(dir, "real"); got != p {
		t.Errorf("wrote through a link: %+v", got)
	}
	must(t, os.Rename(filepath.Join(dir, ".nestbox"), filepath.Join(dir, "other")))
	must(t, os.Symlink("other", filepath.Join(dir, ".nestbox")))
	if Save(dir, "new", p) == nil {
		t.Error("wrote through a linked directory")
	}
}

func TestInput(t *testing.T) {
	for limit, whole := range map[int64]bool{6: true, 5: false} {
		in, err := NewInput(strings.NewReader("abcdef"), limit)
		must(t, err)
		_, err = in.Reader().Read(make([]byte, 2))
		must(t, err)
		if got, err := io.ReadAll(in.Reader()); err != nil || string(got) != "abcdef" || in.Whole() != whole {
			t.Errorf("limit %d: got %q, %v, whole %v", limit, got, err, in.Whole())
		}
		if _, err := io.ReadAll(in.Reader()); (err == nil) != whole {
			t.Errorf("limit %d: the third reader got %v", limit, err)
		}
		in.Close()
	}
}

func TestSavedLimit(t *testing.T) {
	dir, full := t.TempDir(), strings.Repeat("a", maxSaved-len("# nestbox-command: 1\n\n\n"))
	must(t, Save(dir, "long", Proposal{Command: full}))
	if err := Save(dir, "long", Proposal{Command: full + "a"}); !errors.Is(err, errTooLong) {
		t.Errorf("saving too much gives %v", err)
	}
	if got, err := Load(dir, "long"); err != nil || got.Command != full {
		t.Errorf("the command at the limit loads as %d bytes, %v", len(got.Command), err)
	}
	must(t, os.Truncate(filepath.Join(dir, SavedPath("long")), 1<<30))
	if _, err := Load(dir, "long"); !errors.Is(err, errTooLong) {
		t.Errorf("loading too much gives %v", err)
	}
}
