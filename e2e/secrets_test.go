package e2e

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

func TestSecretsThatTheHostWritesBetweenCommandsAreMasked(t *testing.T) {
	for name, task := range map[string]string{"root": "work", "subagent": "delegate"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write(".env", "hunter0")
			w.write("gone/.env", "hunter0")
			const read = "cat .env fresh/deep/.env made/.env made/id_rsa 2>&1; echo end"
			w.modelFunc(func(c scripted.Conversation) scripted.Turn {
				switch {
				case c.Task == "delegate" && c.Step == 0:
					return scripted.Bash("agent work")
				case c.Task == "delegate", c.Step == 3:
					return scripted.Answer(strings.Join(c.Results, "|"))
				case c.Step == 0:
					return scripted.Bash("mkdir made; echo mine >made/.env")
				case c.Step == 1:
					// This secret appears while the next container is starting.
					w.write("made/id_rsa", "hunter1")
					check(t, os.RemoveAll(w.workspace+"/gone"))
					// These appear when that container is warm.
					time.Sleep(time.Second)
					w.write(".env", "hunter2")
					w.write("fresh/deep/.env", "hunter3")
				case c.Step == 2:
					check(t, os.WriteFile(w.workspace+"/made/.env", []byte("hunter4"), 0o644))
				}
				return scripted.Bash(read)
			})
			answer, _ := w.run(0, "run", task)
			if strings.Contains(answer, "hunter") || !strings.Contains(answer, "|mine\nend\n[now masked") ||
				!strings.Contains(answer, "|end\n") {
				t.Errorf("the commands read:\n%s", answer)
			}
			if _, err := os.Lstat(w.workspace + "/gone"); err == nil {
				t.Error("a mask made a directory on the host")
			}
		})
	}
}

func TestHostSocketsAndFIFOsAreMasked(t *testing.T) {
	w := newWorld(t)
	other := tempDir(t)
	for _, path := range []string{w.workspace + "/app.sock", other + "/app.sock"} {
		listener, err := net.Listen("unix", path)
		check(t, err)
		t.Cleanup(func() { _ = listener.Close() })
	}
	check(t, syscall.Mkfifo(w.workspace+"/fifo", 0o666))
	out, _ := w.run(0, "exec", "--mount", other+":/other", "--",
		"stat", "-c", "%F", "app.sock", "fifo", "/other/app.sock")
	if out != strings.Repeat("regular empty file\n", 3) {
		t.Errorf("inside they are:\n%s", out)
	}
	_, stderr := w.run(125, "exec", "--mount", other+"/app.sock:/s", "--", "true")
	if !strings.Contains(stderr, "a socket, FIFO or device") {
		t.Errorf("mounting a socket gave: %s", stderr)
	}
	// The test's own socket stands for the engine's. The refusal comes before any connection.
	w.env = append(w.env, "DOCKER_HOST=unix://"+other+"/app.sock")
	for _, flag := range []string{"--mount", "-C"} {
		_, stderr := w.run(125, "exec", flag, other, "--", "true")
		if !strings.Contains(stderr, "holds the engine's socket") {
			t.Errorf("%s of the engine's directory gave: %s", flag, stderr)
		}
	}
}

func TestHomeAsTheWorkspaceKeepsItsCredentialsHidden(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{
		".ssh/id_work", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", "config/nestbox/notes",
	} {
		w.write(w.home+"/"+name, "hunter")
	}
	w.write(w.home+"/plain", "plain\n")
	out, _ := w.run(0, "exec", "-C", w.home, "--", "sh", "-c",
		`grep -r hunter .; find state cache/nestbox config/nestbox -mindepth 1; cat plain
		for d in .ssh .config config; do mv $d moved 2>/dev/null && echo moved $d; done
		touch config/nestbox/config.yaml 2>/dev/null && echo configured; true`)
	if out != "plain\n" {
		t.Errorf("the command saw:\n%s", out)
	}
}

func TestAMountThatCouldBeSwappedIsRefused(t *testing.T) {
	w := newWorld(t)
	other := tempDir(t)
	w.write("data/file", "")
	w.write(other+"/inner/file", "")
	check(t, os.Symlink(other, w.workspace+"/link"))
	for want, flags := range map[string][]string{
		"could swap it for a link":    {"--mount", "data:/data"},
		"is a link in the workspace":  {"--read-only", "--mount", "link/inner:/data"},
		"commands can write " + other: {"--mount", other + ":/a:rw", "--mount", other + "/inner:/b"},
	} {
		_, stderr := w.run(125, append(append([]string{"exec"}, flags...), "--", "true")...)
		if !strings.Contains(stderr, want) {
			t.Errorf("%v gave: %s", flags, stderr)
		}
	}
	w.run(0, "exec", "--read-only", "--mount", "data:/data", "--", "cat", "/data/file")
}
