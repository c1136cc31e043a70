package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// The siblings' commands are under way before the hog begins, and until it has ended.
const hogScript = `
task root
$ for i in 1 2; do agent sibling-$i >answer-$i & done; agent hog >answer-hog; touch hog-ended; wait; cat answer-*
task sibling-*
$ touch {task}; until [ -e hog-ended ]; do echo . >>{task}; sleep 0.1; done; echo {task} finished
task hog
$ until [ -e sibling-1 ] && [ -e sibling-2 ]; do sleep 0.1; done; %s
$ echo hog went on
= {all}
`

func TestSoakOneSubagentExhaustsALimit(t *testing.T) {
	t.Parallel()
	hogs := []struct{ limit, command string }{
		{"memory", "tail /dev/zero"},
		{"process", "sh -c 'while :; do sleep 100 & done' 2>/dev/null"},
		{"output", "yes"},
		{"disk", "for i in $(seq 500); do head -c 1000000 /dev/zero >>/tmp/large; sleep 0.01; done"},
	}
	// The small set has one of them, since other tests take each limit by itself.
	if !soakFull {
		hogs = hogs[*soakSeed%uint64(len(hogs)):][:1]
	}
	for _, hog := range hogs {
		t.Run(hog.limit, func(t *testing.T) {
			w := newWorld(t)
			w.model(fmt.Sprintf(hogScript, hog.command))
			p := w.command("run", "-j", "4",
				"--memory", "128m", "--pids", "100", "--max-output", "8m", "--disk", "16m", "root")
			answer := p.start().exits(0).stdout.String()
			if !strings.HasPrefix(answer, "sibling-1 finished\nsibling-2 finished\n") ||
				!strings.Contains(answer, "\nhog went on\n") ||
				strings.Count(answer, hog.limit+" limit") != 1 {
				t.Errorf("the siblings did not finish, or the hog was not told of its limit: %.100q … %q",
					answer, answer[max(0, len(answer)-300):])
			}
		})
	}
}
