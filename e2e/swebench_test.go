package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// instanceImage is laid out as SWE-bench's are: the code is a repository at /testbed, with ignored build output, and
// an environment that /root/.bashrc activates has a program that points there.
const instanceImage = `FROM %s
RUN mkdir -p /testbed/build /opt/env/bin && cd /testbed && git init -q && echo build >.gitignore && \
	echo 'result=%s' >lib.sh && echo fixture >test.key && echo built >build/part && git add -A && \
	git -c user.name=test -c user.email=test@example.invalid commit -qm base && \
	echo '. /testbed/lib.sh; echo $result $(cat /testbed/build/part /testbed/test.key)' >/opt/env/bin/show && \
	chmod +x /opt/env/bin/show && echo 'export PATH=/opt/env/bin:$PATH' >/root/.bashrc
WORKDIR /testbed
`

func TestSWEBench(t *testing.T) {
	requireSuite(t, "swebench")
	w := newWorld(t)
	var instances string
	for _, name := range []string{"one", "two"} {
		image := "nestbox-test/instance:" + name
		dockerfile := fmt.Sprintf(instanceImage, containertest.Debian(t), name)
		bashIn(t, w.home, `docker build -qt "$1" - <<<"$2"`, image, dockerfile)
		t.Cleanup(func() { bashIn(t, w.home, `docker rmi "$1"`, image) })
		instances += fmt.Sprintf(`{"instance_id": "maker__%s-1", "image": %q, "problem_statement": "%[1]s is wrong", `+
			`"patch": "THE SOLUTION"}`+"\n", name, image)
	}
	check(t, os.WriteFile(filepath.Join(w.workspace, "instances.jsonl"), []byte(instances), 0o644))

	// The second instance's first attempt is interrupted, and its second fails.
	var attempts atomic.Int32
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if strings.Contains(c.System+c.Task, "THE SOLUTION") {
			t.Error("the model sees the solution")
		}
		turn, second := scripted.Answer("done"), strings.Contains(c.Task, "two is wrong")
		switch {
		case c.Step == 0:
			turn = scripted.Bash("sed -i 's/$/-fixed/' /testbed/lib.sh; show >shown; echo new >build/part")
		case second && attempts.Add(1) == 1:
			turn = scripted.Bash("sleep 100")
		case second && attempts.Load() == 2:
			return scripted.Turn{Status: 500, Text: "out of order"}
		}
		turn.Tokens = 100
		return turn
	})
	script, err := filepath.Abs("../scripts/swebench")
	check(t, err)
	bashIn(t, ".", `"$1" -help`, script)
	built := filepath.Join(filepath.Dir(script), "../.cache/swebench")
	w.program = built + "/swebench"
	args := []string{"-nestbox", built + "/nestbox", "instances.jsonl", "out", "--", "--price", "scripted=1e4/1e4"}

	_, stderr := w.run(2, append(args, "--no-such-flag")...)
	wantAll(t, stderr, "no-such-flag")
	p := w.command(args...).start()
	p.expect(&p.stderr, "maker__one-1: ok")
	w.waitFor("the second instance", func() bool {
		events, _ := os.ReadFile(w.workspace + "/out/instances/maker__two-1/attempt-1.jsonl")
		return strings.Contains(string(events), "sleep 100")
	})
	p.signal(syscall.SIGINT)
	p.exits(130).wantOutput(&p.stdout, "1 of 2 instances")
	_, stderr = w.run(1, args...)
	wantAll(t, stderr, "maker__two-1: no prediction", "out of order")
	stdout, _ := w.run(0, args...)
	wantAll(t, stdout, "2 of 2 instances", "700 tokens", "cost 7.0000")

	decoder := json.NewDecoder(strings.NewReader(contentOf(t, w.workspace+"/out/predictions.jsonl")))
	for _, want := range []struct{ name, summary string }{{"one", "scripted 1 200"}, {"two", "scripted 3 500"}} {
		var got struct {
			ID       string `json:"instance_id"`
			Model    string `json:"model_name_or_path"`
			Patch    string `json:"model_patch"`
			Attempts int
			Usage    agent.Usage
		}
		check(t, decoder.Decode(&got))
		wantText(t, "the prediction", fmt.Sprintln(got.ID, got.Model, got.Attempts, got.Usage.TotalTokens),
			fmt.Sprintf("maker__%s-1 %s\n", want.name, want.summary))
		// This is how the harness grades it.
		graded := bashIn(t, w.home, `printf %s "$2" | docker run --rm -i --network none "$1" \
			bash -c 'git apply - && . /root/.bashrc && show && cat shown'`,
			"nestbox-test/instance:"+want.name, got.Patch)
		wantText(t, "the patched instance", graded, strings.Repeat(want.name+"-fixed built fixture\n", 2))
	}
	left := bashIn(t, w.workspace, `docker image ls -q --filter label=nestbox.swebench; find out -name work`)
	wantText(t, "what is left", left, "")
}
