package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

func TestAskWorksWhereThereIsNoWorkspace(t *testing.T) {
	w := newWorld(t)
	temporary := tempDir(t)
	w.env = append(w.env, "HOME="+w.workspace, "TMPDIR="+temporary)
	w.touch("mine")
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if !strings.Contains(c.System, "That directory is empty") {
			t.Errorf("the prompt is %s", c.System)
		}
		return scripted.Answer(`{"command": "ls -A | wc -l"}`)
	})
	for dir, flag := range map[string]string{w.workspace: "--no-explain", "/": "--dry-run"} {
		p := w.command("ask", flag, "count")
		p.Dir = dir
		want := map[string]string{"--no-explain": "0\n", "--dry-run": "ls -A | wc -l\n"}[flag]
		if got := p.start().exits(0).stdout.String(); got != want {
			t.Errorf("in %s it prints %q, want %q", dir, got, want)
		}
	}
	if left, _ := filepath.Glob(temporary + "/nestbox-empty-*"); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestAskConversationAtTerminal(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "NESTBOX_APPROVE=")
	w.touch("old.log")
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if len(c.Tools) > 0 || strings.Contains(c.System, "old.log") || !strings.Contains(c.System, " grep ") {
			t.Errorf("tools %q with the prompt %s", c.Tools, c.System)
		}
		if strings.Contains(c.Task, "declined") {
			return scripted.Answer(`{"command": "mv old.log archive && printf '\\033[2J完成'"}`)
		}
		return scripted.Answer(`{"command": "mv old.log archive", "explanation": "归档旧日志"}`)
	})
	p := w.command("ask", "--no-explain").startAtTerminal()
	p.sees(`\n>\n$`)
	p.press("归档日志\r")
	p.expect(&p.stdout, "归档旧日志")
	p.expect(&p.stdout, "Enter runs it")
	p.press("n\r")
	p.expect(&p.stdout, "declined")
	_, err := os.Stat(filepath.Join(w.workspace, "old.log"))
	check(t, err)

	p.sees(`\n>\n$`)
	p.press("还是归档吧\r")
	p.expect(&p.stdout, "Enter runs it")
	p.press("\r")
	p.expect(&p.stdout, `\x1b[2J完成`)
	p.sees(`\n>\n$`)
	p.press("q\r")
	p.exits(0)
	if _, err := os.Stat(filepath.Join(w.workspace, "old.log")); err == nil {
		t.Error("the confirmed command did not run")
	}
}
