package e2e

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// These tests are for the suites docker26 and vm. Each uses much of nestbox in few containers, which are slow there.

func worldOnEngine(t *testing.T) *world {
	if containertest.SettingName() == "" {
		t.Skip("`scripts/test --suite docker26` and `--suite vm` run this")
	}
	return setupWorld(t)
}

func TestOnEngineDoctorFindsNothingWrong(t *testing.T) {
	w := worldOnEngine(t)
	w.model("task *\ncall ping {}")
	stdout, stderr := w.run(0, "doctor")
	t.Log(stdout)
	wantAll(t, stdout, "ok    engine ", "ok    image ", "ok    workspace ")
	if strings.Contains(stdout, "\nskip ") || stderr != "" {
		t.Errorf("doctor has left out a check, or complains:\n%s%s", stdout, stderr)
	}
}

func TestOnEngineAProjectHasItsSetUpServiceAndCredential(t *testing.T) {
	w := worldOnEngine(t)
	site, registry := w.privateSite(), serveOnHost(t, echoPath)
	flags := []string{"--setup-allow-host", registry, "--install", "curl -sS http://" + registry + "/b >installed"}
	want := "served /a\nserved /b\nhello from www in /data\nwelcome\nghp_nestbox\nread-only\n"
	script := "cat /usr/set-up installed; curl -sS localhost:8000/who; " + curlWithToken + `https://$SITE/whoami
		echo $TOKEN | cut -c1-11; touch /usr/new 2>/dev/null || echo read-only`
	if strings.HasPrefix(containertest.SettingName(), "rootless-") {
		// A rootless engine cannot change the host image.
		w.execIn([]string{
			"--image", containertest.Busybox(t), "--setup-allow-host", registry,
			w.setup("wget -qO /usr/set-up http://" + registry + "/a"),
		}, "cat /usr/set-up", "served /a\n", "setup")
		script, want = strings.Replace(script, "/usr/set-up", "", 1), strings.TrimPrefix(want, "served /a\n")
	} else {
		flags = append(flags, w.setup("curl -sS http://"+registry+"/a >/usr/set-up"))
	}
	w.configure("services:\n  web: {image: " + containertest.WebServer(t) + ", ready_timeout: 10m}")
	stdout, stderr := w.run(0, site.shell(script, flags...)...)
	wantText(t, stderr, stdout, want)
	if strings.Contains(stderr, "warning") && !containertest.NoCgroup() {
		t.Errorf("nestbox has warned:\n%s", stderr)
	}
	w.hostPrints("find installed -user $(id -u)", "installed\n")
}

func TestOnEngineADockerfileIsBuilt(t *testing.T) {
	w := worldOnEngine(t)
	w.write("file", "copied\n")
	w.write("Dockerfile", "FROM "+containertest.Busybox(t)+
		"\nCOPY file /\nCOPY <<END /note\nwritten\nEND\nRUN echo ran >>/note\n")
	w.execIn([]string{"--trust", "--image", "./Dockerfile"}, "cat /file /note", "copied\nwritten\nran\n", "")
}

func TestOnEngineATaskRenamesADirectory(t *testing.T) {
	w := worldOnEngine(t)
	w.write("src/deep/file", "kept\n")
	w.write("tasks", `perl -e 'rename "src", "lib" or die $!'`+"\n")
	w.run(0, "map", "--exec", "tasks")
	w.hostPrints("ls; cat lib/deep/file", "lib\ntasks\nkept\n")
}
