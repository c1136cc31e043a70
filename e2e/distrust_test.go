package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

func TestACommandCannotAskForWhatOnlyASubagentMay(t *testing.T) {
	if _, err := exec.LookPath("perl"); err != nil {
		t.Skip("the host image has no perl to speak the protocol with")
	}
	w := newWorld(t)
	// Each request goes to the guest of the command's own container, and prints the size of the reply.
	w.write("ask.pl", `use Socket; my ($kind, $size, $body) = @ARGV;
		socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, pack_sockaddr_un("\0nestbox")) or die $!;
		syswrite(S, pack("CN", $kind, $size || length $body) . $body); local $/; print length(<S> // ""), "\n";`)
	script := fmt.Sprintf(`perl ask.pl %d 0 {}
		perl ask.pl %d 0 '{"Request":{"messages":[{"role":"user","text":"stolen"}]}}'
		perl ask.pl %d 0 '{"Call":{"id":"x","name":"bash","arguments":"{\"command\":\"touch ran\"}"}}'
		perl ask.pl %d 0 '{"Code":0}'; perl ask.pl %d 4000000000 {}; perl ask.pl 200 0 {}
		ls ran 2>/dev/null; echo end`,
		protocol.KindJoin, protocol.KindComplete, protocol.KindCall, protocol.KindExit, protocol.KindSpawn)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if c.Task != "probe" {
			t.Errorf("the model was asked %q", c.Task)
		}
		if c.Step == 0 {
			return scripted.Bash(script)
		}
		return scripted.Answer(c.Results[0])
	})
	if out, _ := w.run(0, "run", "probe"); out != strings.Repeat("0\n", 6)+"end\n" {
		t.Errorf("the replies had these sizes:\n%s", out)
	}
	if commands := eventsOf[*journal.CommandStart](w, w.lastRun()); len(commands) != 1 {
		t.Errorf("%d commands ran", len(commands))
	}
}

func TestControlSequencesAreShownAsText(t *testing.T) {
	w := newWorld(t)
	const sequence = "\x1b]0;title\a\u009b2J"
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		switch {
		case c.Task == "fail":
			return scripted.Turn{Status: 400, Text: sequence}
		case c.Step == 0 && c.Task == "root":
			turn := scripted.Bash("echo '" + sequence + "'; agent '" + sequence + "'")
			turn.Text = sequence
			return turn
		}
		return scripted.Answer(sequence)
	})
	for code, runs := range [][][]string{{{"run", "root"}, {"run", "--json", "root"}}, {{"run", "fail"}}} {
		for _, args := range runs {
			p := w.command(args...).startAtTerminal().exits(code)
			p.expect(&p.stdout, "title")
			// The live tree has codes of its own: styles, cursor up, erase below, and wrapping.
			own := regexp.MustCompile(`\x1b\[(\d*[mA]|J|\?7[lh])`)
			if shown := own.ReplaceAllString(p.stdout.String(), ""); strings.ContainsAny(shown, "\x1b\a\u009b") {
				t.Errorf("%v sent the terminal %q", args, shown)
			}
		}
	}
	w.command("exec", "--", "printf", sequence).start().exits(0).printed(sequence)
}
