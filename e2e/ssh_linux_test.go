package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// freshEngine starts an engine that has no image and no network, and returns the path of its socket.
func freshEngine(t *testing.T, setup string) string {
	script := exec.Command("../scripts/on-engine", "docker26:"+setup, "sh", "-c", `echo "$DOCKER_HOST"; cat`)
	var log transcript
	script.Stderr = &log
	input, err := script.StdinPipe()
	check(t, err)
	output, err := script.StdoutPipe()
	check(t, err)
	check(t, script.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_, _ = io.Copy(io.Discard, output)
		check(t, script.Wait())
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if socket, found := strings.CutPrefix(lines.Text(), "unix://"); found {
			return socket
		}
	}
	t.Fatalf("the engine did not start: %s", log.String())
	return ""
}

// sshdScript gives the server the account and the directory that it wants, in its own mount namespace.
const sshdScript = `mount -t tmpfs none /run; mkdir /run/sshd
printf 'root:*:0:0::%s:/bin/sh\nsshd:*:65533:65533::/run/sshd:/bin/false\n' "$PWD" >passwd
mount --bind passwd /etc/passwd
LD_LIBRARY_PATH=$(echo "$1"/usr/lib/*-linux-gnu) exec "$1/usr/sbin/sshd" -D -e -f "$PWD/sshd_config"`

// overSSH points the world at an engine behind an OpenSSH server on loopback, with that server's default limits. It
// returns the server's log.
func (w *world) overSSH(socket string) *transcript {
	dir := tempDir(w.t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(w.t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	check(w.t, listener.Close())
	ssh, err := exec.LookPath("ssh")
	check(w.t, err)
	bashIn(w.t, dir, `ssh-keygen -qN '' -t ed25519 -f host; ssh-keygen -qN '' -t ed25519 -f user; mkdir bin
		echo "builder $(cat host.pub)" >known_hosts`)
	for name, text := range map[string]string{
		"sshd_config": fmt.Sprintf("ListenAddress 127.0.0.1:%d\nHostKey %s/host\nAuthorizedKeysFile %[2]s/user.pub\n"+
			"StrictModes no\nPasswordAuthentication no\nPidFile none\nSetEnv PATH=%s\n", port, dir, os.Getenv("PATH")),
		"config": fmt.Sprintf("HostName 127.0.0.1\nPort %d\nHostKeyAlias builder\nIdentityFile %s/user\n"+
			"UserKnownHostsFile %[2]s/known_hosts\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n", port, dir),
		// ssh looks for its configuration in the account's home, whatever $HOME says.
		"bin/ssh": fmt.Sprintf("#!/bin/sh\nexec %s -F %s/config \"$@\"\n", ssh, dir),
	} {
		check(w.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	installed := cmp.Or(os.Getenv("NESTBOX_TEST_SSHD"), "/")
	server := exec.Command("unshare", "--mount", "sh", "-ec", sshdScript, "sh", installed)
	log := &transcript{}
	server.Dir, server.Stderr, server.SysProcAttr = dir, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(w.t, server.Start())
	w.t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	w.waitFor("the ssh server", func() bool { return strings.Contains(log.String(), "Server listening") })
	w.env = append(w.env, "DOCKER_HOST=ssh://root@builder"+socket,
		"PATH="+dir+"/bin:"+filepath.Dir(w.program)+":"+os.Getenv("PATH"))
	return log
}

func TestLinksSSH(t *testing.T) {
	requireSuite(t, "links")
	w, data := newWorld(t), tempDir(t)
	log := w.overSSH(freshEngine(t, "docker"))
	// Only this machine's engine has the image.
	w.env = append(w.env, "NESTBOX_IMAGE="+containertest.Debian(t))
	w.onHost(`git init -qb main; git config user.name U; git config user.email u@example.com
		echo one >a; git add a; git commit -qm first; echo data >` + data + `/file`)
	flags := []string{"--mount", data + ":/data", "--mount", data + "/file:/etc/file", "--setup", "echo set-up >/made"}
	const script = "cat /data/file /etc/file /made; echo two >>a; git commit -qam second"
	w.execIn(flags, script, "data\ndata\nset-up\n", "setup")
	w.hostPrints("cat a; git log --format=%s", "one\ntwo\nsecond\nfirst\n")

	// That is more at once than the server lets log in, or have sessions on one connection.
	var tasks strings.Builder
	for i := range 12 {
		fmt.Fprintf(&tasks, "touch f%d\n", i)
	}
	before := strings.Count(log.String(), "Accepted publickey")
	_, stderr := w.run(0, "map", "--exec", "--parallel", "12", w.taskFile(tasks.String()))
	logins := strings.Count(log.String(), "Accepted publickey") - before
	t.Logf("twelve tasks took %d log-ins", logins)
	if strings.Contains(stderr, "Sending") || strings.Contains(log.String(), "MaxStartups") {
		t.Errorf("the image was sent again, or the server has dropped connections:\n%s", log.String())
	}
	w.hostPrints("ls | wc -l; nestbox undo 2>/dev/null; ls", "13\na\n")
}
