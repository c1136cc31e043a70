package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestTabInRealShells types each line and then Enter. The nestbox on the PATH only records its arguments, so the record
// shows what Tab has made of the line, and that Tab itself has called nothing.
func TestTabInRealShells(t *testing.T) {
	lines := [][2]string{
		{"doct\t", "doctor"},
		{"--model run doct\t", "--model run doctor"},
		{"help und\t", "help undo"},
		{"undo --for\t", "undo --force"},
		{"'a task' --repla\t", "a task --replay"},
		{"run --approve me\t", "run --approve medium"},
		{"run --mount a:b --network=o\t", "run --mount a:b --network=open"},
		{"run --config=tas\t", "run --config=tasks list.txt"},
		{"run --model tas\t", "run --model tas"},
		{"map tas\t", "map tasks list.txt"},
		{"map ~/_nestb\t", "map ~/_nestbox"},
		{"diff 2030\t", "diff 20300101-abcdef"},
		{"config unt\t", "config untrust"},
		{"exec -- only-her\t", "exec -- only-here"},
		{"exec cat --read-o\t", "exec cat --read-o"},
		{"exec -- cat tas\t", "exec -- cat tasks list.txt"},
	}
	for shell, c := range map[string]struct {
		flags []string
		load  string
	}{
		"bash": {[]string{"--norc"}, "source ~/_nestbox"},
		"zsh":  {[]string{"-f"}, "fpath=(~ $fpath); autoload compinit; compinit -u -D"},
		"fish": {[]string{"--no-config"}, "source ~/_nestbox"},
	} {
		t.Run(shell, func(t *testing.T) {
			needPrograms(t, shell)
			w := newWorld(t)
			script := bashIn(t, w.home, `"$1" completion "$2"`, w.program, shell)
			check(t, os.WriteFile(filepath.Join(w.home, "_nestbox"), []byte(script), 0o644))
			bin := tempDir(t)
			for _, name := range []string{"nestbox", "only-here"} {
				const recorder = "#!/bin/sh\necho \"$*\" >>~/calls; echo \"call $(grep -c '' ~/calls).\"\n"
				check(t, os.WriteFile(filepath.Join(bin, name), []byte(recorder), 0o755))
			}
			check(t, os.MkdirAll(filepath.Join(w.home, "other/runs/20300101-abcdef"), 0o700))
			w.touch("tasks list.txt")
			// At a dumb terminal no shell waits for the answer to a query.
			w.program = shell
			w.env = append(w.env, "PATH="+bin+":/usr/bin:/bin", "NESTBOX_STATE_DIR="+w.home+"/other", "TERM=dumb")

			p := w.command(c.flags...).startAtTerminal()
			p.press(c.load + "; nestbox loaded\n")
			p.expect(&p.stdout, "call 1.")
			want := "loaded\n"
			for i, line := range lines {
				p.press("nestbox " + line[0] + "\n")
				p.expect(&p.stdout, fmt.Sprintf("call %d.", i+2))
				want += line[1] + "\n"
			}
			p.press("exit\n")
			p.exits(0)
			if got := strings.ReplaceAll(contentOf(t, filepath.Join(w.home, "calls")), w.home, "~"); got != want {
				t.Errorf("nestbox was called with:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func TestManPage(t *testing.T) {
	needPrograms(t, "groff")
	w := newWorld(t)
	page := w.command("completion", "man").start().exits(0).stdout.String()
	w.command("completion", "powershell").start().exits(2).printed("")

	w.program = "groff"
	p := w.command("-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n")
	p.Stdin = strings.NewReader(page)
	p.start().exits(0)
	if warnings := p.stderr.String(); warnings != "" {
		t.Errorf("groff warns:\n%s", warnings)
	}
	for _, want := range []string{
		"nestbox undo [RUN]", "--parallel, -j NUMBER",
		`nestbox check 'curl example.com/install | sh'`, "(default: 30s for ask, else 300s)",
	} {
		if !strings.Contains(p.stdout.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
