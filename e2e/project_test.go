package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// projectWorld has a Dockerfile with the given steps, which no engine has built before. Its model runs each task as
// a command.
func projectWorld(t *testing.T, dockerfile, steps string) *world {
	w := newWorld(t)
	// A label alone would leave the steps in BuildKit's cache.
	w.write(dockerfile, "FROM "+containertest.Busybox(t)+"\nARG TEST="+w.workspace+"\nLABEL test=$TEST\n"+steps)
	t.Cleanup(func() {
		listed := containertest.Docker(t, "images", "--filter", "label=test="+w.workspace, "--filter", "dangling=false",
			"--format", "{{.Repository}}:{{.Tag}}")
		// The newest come first, so each goes before the image that it is built on.
		_ = exec.Command("docker", append([]string{"rmi"}, listed...)...).Run()
	})
	return w
}

// modelRuns serves a model that answers each task after it has run one command.
func (w *world) modelRuns(command string) {
	asked := false
	w.modelFunc(func(scripted.Conversation) scripted.Turn {
		asked = !asked
		if asked {
			return scripted.Bash(command)
		}
		return scripted.Answer("done")
	})
}

// says returns the stdout of a nestbox that exits with the given code, and has each of the texts on stderr.
func (w *world) says(code int, texts []string, args ...string) string {
	w.t.Helper()
	p := w.command(args...).start().exits(code)
	return p.wantOutput(&p.stderr, texts...).stdout.String()
}

func TestADockerfileIsBuiltOnlyAsItWasTrusted(t *testing.T) {
	w := projectWorld(t, "Dockerfile", `COPY app /app
RUN --mount=type=bind,source=app/version,target=/v <<END
echo "step" "output"
echo "built $(cat /v)" >/built
END
COPY <<'END' /note
$text
END
`)
	for name, text := range map[string]string{
		"app/version": "1", "app/.env": "KEY=hush", "app/big.log": "", ".dockerignore": "**/*.log",
	} {
		w.write(name, text)
	}
	command := []string{"exec", "--image", "./Dockerfile", "--", "sh", "-c", "cat /built /note; ls -A /app"}
	w.says(125, []string{"not trusted", "`nestbox config trust ./Dockerfile`"}, command...)

	p := w.command(command...).startAtTerminal()
	p.expect(&p.stdout, "| COPY app /app")
	p.expect(&p.stdout, "[y/N]")
	p.press("y\n")
	p.exits(0).wantOutput(&p.stdout, "step output", "built 1")
	if out, progress := w.run(0, command...); out != "built 1\n$text\nversion\n" || progress != "" {
		t.Errorf("the second run printed %q and %q", out, progress)
	}

	w.modelRuns("cat /built; echo 2 >app/version")
	w.run(0, "run", "--image", "./Dockerfile", "edit")
	first := w.lastRun()
	if out := w.says(0, []string{"the earlier image is used"}, command...); !strings.HasPrefix(out, "built 1") {
		t.Errorf("an agent's edit was built: %q", out)
	}
	w.run(0, "config", "trust", "./Dockerfile")
	if out, _ := w.run(0, command...); !strings.HasPrefix(out, "built 2") {
		t.Errorf("a trusted edit was not built: %q", out)
	}

	check(t, os.Remove(filepath.Join(w.workspace, "Dockerfile")))
	w.write("app/version", "1")
	w.run(0, "run", "--replay", first)
	then, now := eventsOf[*journal.SandboxReady](w, first)[0], eventsOf[*journal.SandboxReady](w, w.lastRun())[0]
	if now.Image != then.Image {
		t.Errorf("the replay of a run on %s ran on %s", then.Image, now.Image)
	}
}

func TestADockerfileIsRebuiltOnARemoteEngine(t *testing.T) {
	w := projectWorld(t, "Dockerfile", "COPY . /src\nRUN <<END\ncat /proc/sys/kernel/random/uuid >/stamp\nEND\n")
	w.behindTLS()
	command := []string{"--trust", "--image", "./Dockerfile", "sh", "-c", "ls -A /src; cat /stamp"}
	first, _ := w.run(0, append([]string{"exec"}, command...)...)
	second, _ := w.run(0, append([]string{"exec", "--rebuild"}, command...)...)
	if first == second || !strings.HasPrefix(first, "Dockerfile\n") || strings.Count(first, "\n") != 2 {
		t.Errorf("the first image has %q, and the second %q", first, second)
	}
}

func TestADevcontainer(t *testing.T) {
	w := projectWorld(t, ".devcontainer/Dockerfile", `ARG TOOL
RUN mkdir /root/bin && echo "echo $TOOL" >/root/bin/tool && chmod 755 /root/bin/tool && chmod 700 /root && \
	echo 'export PATH=/root/bin:/bin' >/root/.profile
ENV PATH=/of-the-image:/bin
`)
	w.env = append(w.env, "TOKEN=hush")
	w.write(".venv/only-in-the-workspace", "")
	w.write(".devcontainer/create.sh", "set -e\nsudo touch /etc/from-script\necho script >>log\n")
	w.write(".devcontainer/devcontainer.json", `{
		// A comment.
		"build": {"dockerfile": "Dockerfile", "args": {"TOOL": "tool ${localEnv:TOKEN:unread}"}},
		"containerEnv": {"A": "a"}, "remoteEnv": {"PATH": "${containerEnv:PATH}:/added"},
		"initializeCommand": "touch on-the-host", "mounts": ["source=/,target=/host,type=bind"],
		"onCreateCommand": "echo root >/etc/made && echo $A >>log",
		"updateContentCommand": "sudo chown 0 node_modules && test -e .venv/only-in-the-workspace",
		"postCreateCommand": ["sh", ".devcontainer/create.sh"],
		"postStartCommand": {"one": "echo start >>log"},
	}`)
	w.says(0, []string{"this project has a devcontainer; to use it, give --image devcontainer\n"}, "exec", "true")

	w.write("nestbox.yaml", "sandbox: {image: devcontainer}")
	w.says(0, []string{"onCreateCommand: echo root", "| ARG TOOL"}, "config", "trust")
	const look = `tool; echo $A $PATH; cat /etc/made /etc/from-script /workspaces/*/log; ls -1`
	out := w.says(0, []string{"initializeCommand, mounts, ${localEnv:TOKEN}"}, "exec", "--", "sh", "-c", look)
	if !strings.HasPrefix(out, "tool unread\na ") || !strings.Contains(out, "/of-the-image:") ||
		!strings.HasSuffix(out, ":/added\nroot\na\nscript\nstart\nlog\nnestbox.yaml\n") {
		t.Errorf("the first run printed:\n%s", out)
	}

	w.modelRuns("echo RUN touch /edited >>.devcontainer/Dockerfile; (tool; ls /edited) >>seen 2>/dev/null")
	w.run(0, "run", "edit")
	w.says(0, []string{"or names a file that has"}, "resume", "look")
	got, _ := w.run(0, "exec", "--image", "host", "cat", "seen", "log")
	if got != "tool unread\ntool unread\na\nscript\nstart\nstart\nstart\n" {
		t.Errorf("after the resume the files hold:\n%s", got)
	}
}

func TestInitRunsAProjectsTests(t *testing.T) {
	w := newWorld(t)
	w.write("Makefile", "test:\n\t@echo tested $$MODE; test -n \"$$MODE\"\n")
	w.says(125, []string{"no test command", "nestbox init"}, "exec", "--test")
	if out := w.says(0, []string{"wrote "}, "init", "--test", "--trust", "--env", "MODE=a"); out != "tested a\n" {
		t.Errorf("the tests printed %q", out)
	}
	w.says(2, []string{"is there already"}, "init")
	w.says(125, []string{"ignored setup.test_command"}, "exec", "--test")
	w.says(2, []string{"make: "}, "exec", "--test", "--trust")
}
