package containertest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestImages(t *testing.T) {
	tests := []struct {
		name   string
		image  func(testing.TB) string
		script string
		want   string
	}{
		{"busybox", Busybox, `command -v bash; cut -d: -f1 /etc/passwd`, "root"},
		{"debian", Debian, `bash -c 'git --version' | cut -d' ' -f1,2`, "git version"},
		{"entrypoint", Entrypoint, `echo $(id -u) $PWD $FROM_IMAGE $(grep -c ' /data ' /proc/mounts)`,
			"4321 /from-image yes 1"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := run("docker", "run", "--rm", "--network=none", "--entrypoint=sh", tt.image(t), "-c", tt.script)
			if err != nil || got != tt.want {
				t.Errorf("got %q, %v; want %q", got, err, tt.want)
			}
		})
	}
}

func TestEntrypointFailsLoudly(t *testing.T) {
	cmd := command(context.Background(), "docker", "run", "--rm", "--network=none", Entrypoint(t), "true")
	out, _ := cmd.CombinedOutput()
	if code := cmd.ProcessState.ExitCode(); code != 97 || !strings.Contains(string(out), "ENTRYPOINT") {
		t.Errorf("exit code %d, output %q", code, out)
	}
}

func TestGuestIsReplacedOnlyWhenItChanges(t *testing.T) {
	root := t.TempDir()
	binary := filepath.Join(t.TempDir(), "guest")
	build := func(body string) os.FileInfo {
		t.Helper()
		files := map[string]string{"go.mod": "module sample\n", "main.go": "package main\nfunc main() {" + body + "}\n"}
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if err := buildGuest(root, binary); err != nil {
			t.Fatal(err)
		}
		info, err := os.Stat(binary)
		if err != nil {
			t.Fatal(err)
		}
		return info
	}
	first := build("")
	if !isStatic(binary) {
		t.Error("the guest is not a static ELF file")
	}
	if again := build(""); !os.SameFile(first, again) || !first.ModTime().Equal(again.ModTime()) {
		t.Error("an unchanged guest was rewritten")
	}
	if os.SameFile(first, build("println()")) {
		t.Error("a changed guest was not replaced by a new file")
	}
}
