package e2e

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

func TestExecPassesBinaryStreams(t *testing.T) {
	w := newWorld(t)
	input := make([]byte, 50<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	p := w.command("exec", "--", "sh", "-c", `cat; printf '\377\000\r\n\033' >&2; exit 7`)
	p.Stdin = bytes.NewReader(input)
	p.start().exits(7)
	if got := p.stdout.String(); got != string(input) {
		t.Errorf("the %d bytes of stdout differ from the %d of stdin", len(got), len(input))
	}
	if got := p.stderr.String(); got != "\xff\x00\r\n\x1b" {
		t.Errorf("stderr is %q", got)
	}
}

func TestClosedStdout(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args   []string
		code   int
		stderr string
	}{
		"exec":   {[]string{"exec", "--", "yes"}, 141, `^$`},
		"answer": {[]string{"run", "task"}, 1, `cannot print the answer, which is in the journal`},
		"json":   {[]string{"run", "--json", "task"}, 1, `^nestbox: .*broken pipe.*\n$`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.model("task *\n= the answer")
			read, write, err := os.Pipe()
			check(t, err)
			defer write.Close()
			check(t, read.Close())
			p := w.command(c.args...)
			p.Stdout = write
			p.start().exits(c.code)
			if !regexp.MustCompile(c.stderr).MatchString(p.stderr.String()) {
				t.Errorf("stderr does not match %s", c.stderr)
			}
		})
	}
}

func TestExecIsInterruptedWhileNobodyReads(t *testing.T) {
	w := newWorld(t)
	read, write, err := os.Pipe()
	check(t, err)
	defer read.Close()
	defer write.Close()
	p := w.command("exec", "--", "yes")
	p.Stdout = write
	p.start()
	_, err = io.CopyN(io.Discard, read, 1<<20)
	check(t, err)
	p.signal(os.Interrupt)
	p.exits(130)
}

// peakMemory returns the most memory, in MiB, that a running process has had. The figure that wait(2) gives would
// include the test's own, from before the exec.
func peakMemory(p *process) int {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(p.Process.Pid) + "/status")
	if err != nil {
		p.w.t.Skip("measuring memory needs /proc")
	}
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	kib, err := strconv.Atoi(strings.Fields(after)[0])
	check(p.w.t, err)
	return kib >> 10
}

func TestScaleGigabyteOfOutputCostsLittleMemory(t *testing.T) {
	requireSuite(t, "scale")
	w := newWorld(t)
	w.program = staticBuild(t)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if c.Step == 0 {
			return scripted.Bash("echo first; yes | head -c 1000000000; echo last",
				"touch done; until [ -e go-on ]; do sleep 0.1; done")
		}
		return scripted.Answer(c.Results[0])
	})
	p := w.command("run", "flood").start()
	w.waitForFile("done")
	if peak := peakMemory(p); peak >= 95 {
		t.Errorf("nestbox took %d MiB, want under 100 MB", peak)
	}
	w.touch("go-on")
	answer := p.exits(0).stdout.String()
	want := regexp.MustCompile(`^first\n[y\n]+\[\.\.\. 999950011 bytes dropped \.\.\.\]\n[y\n]+last\n` +
		`\n\[the first and last 4 MiB of the output are in /tmp/.*\]\n$`)
	if !want.MatchString(answer) {
		t.Errorf("the result of %d bytes lacks an end, or the count of what was dropped", len(answer))
	}
}
