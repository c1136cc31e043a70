package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/system"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

func TestPlainBuildIsItsOwnGuest(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only a Linux build can be its own guest")
	}
	w := newWorld(t)
	w.program, w.env = built(t, plainBuild), append(w.env, "NESTBOX_GUEST=")
	w.model("task root\n$ agent child\ntask child\n$ echo from below")
	w.command("root").start().exits(0).printed("from below\n")

	onBusybox := []string{"exec", "--image", containertest.Busybox(t), "--", "echo", "hello"}
	p := w.command(onBusybox...).start().exits(125)
	beside := filepath.Join(filepath.Dir(w.program), "nestbox-linux-"+runtime.GOARCH)
	p.expect(&p.stderr, "linked dynamically")
	p.expect(&p.stderr, "CGO_ENABLED=0 GOOS=linux GOARCH="+runtime.GOARCH+" go build -o '"+beside+"' .")

	check(t, os.Symlink(staticBuild(t), beside))
	defer os.Remove(beside)
	w.command(onBusybox...).start().exits(0).printed("hello\n")
}

func TestKeyGoesToTheModelAtEveryDepth(t *testing.T) {
	w := newWorld(t)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if c.Task == "root" && c.Step == 0 {
			return scripted.Bash("agent child")
		}
		return scripted.Answer(fmt.Sprintf("%s%s: %s, %t, %s", strings.Join(c.Results, ""), c.Task,
			c.Model, c.Authorization == "Bearer "+modelKey, strings.Join(c.Tools, " ")))
	})
	const sent = ": chosen, true, bash\n"
	w.command("root", "--model", "chosen").start().exits(0).printed("child" + sent + "root" + sent)
}

func TestSocketWithoutPermission(t *testing.T) {
	w := newWorld(t)
	socket := filepath.Join(w.home, "docker.sock")
	listener, err := net.Listen("unix", socket)
	check(t, err)
	defer listener.Close()
	check(t, os.Chmod(socket, 0))
	w.env = append(w.env, "DOCKER_HOST=unix://"+socket, "DOCKER_CONFIG="+w.home)
	p := w.command("doctor")
	if os.Getuid() == 0 {
		// No mode keeps root out.
		const nobody = 65534
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		check(t, os.Chmod(builds, 0o755))
		check(t, os.Chown(w.home, nobody, nobody))
		check(t, os.Chown(w.workspace, nobody, nobody))
	}
	p.start().exits(1)
	p.expect(&p.stdout, "FAIL  engine     no permission to use")
	p.expect(&p.stdout, "usermod -aG docker")
}

func TestEngineThatCannotEnforceALimit(t *testing.T) {
	w := newWorld(t)
	engine := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Api-Version", "1.41")
		if strings.HasSuffix(r.URL.Path, "/info") {
			_ = json.NewEncoder(out).Encode(system.Info{
				InitBinary: "docker-init", OSType: "linux", NCPU: 2, MemoryLimit: true, CPUCfsQuota: true,
				SecurityOptions: []string{"name=seccomp"},
			})
		} else if !strings.HasSuffix(r.URL.Path, "/_ping") {
			http.NotFound(out, r)
		}
	}))
	defer engine.Close()
	w.env = append(w.env, "DOCKER_HOST=tcp://"+engine.Listener.Addr().String(),
		"DOCKER_TLS_VERIFY=", "DOCKER_CERT_PATH=")

	p := w.command("doctor").start().exits(1)
	p.expect(&p.stdout, "FAIL  limits     the engine cannot enforce the process limit")
	p.expect(&p.stdout, "--pids off")
	p = w.command("exec", "--", "true").start().exits(125)
	p.expect(&p.stderr, "cannot enforce the process limit")
}
