package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
)

const chatScript = `
task hang
$ echo partial; touch started; sleep 1000
+ touch second-call
task wait
$ echo first; echo second; ` + untilGo + `
task edit *
$ echo '{task}' >> notes.txt
= Done with **{task}**:
> - in ` + "`notes.txt`" + `
task fail
status 400 the model refuses
task escape
$ printf 'a\033[2Jb'
= a` + "\x1b" + `]0;title` + "\a" + `b &#27;[3J
task risky
$ ` + untilGo + `
$ rm -rf caches
$ rm -rf old
$ rm -rf older
= {all}
task *
= after {messages} messages
`

// chatting starts a conversation at a terminal, and waits for its prompt.
func (w *world) chatting() *process {
	w.t.Helper()
	p := w.command().startAtTerminal()
	p.idle()
	return p
}

// idle waits for an empty editor with nothing running.
func (p *process) idle() {
	p.w.t.Helper()
	p.sees(`\n>\n  scripted .*/help\n$`)
}

// exchange types a line, and waits for a pattern and then for the prompt.
func (p *process) exchange(keys, pattern string) {
	p.w.t.Helper()
	p.press(keys + "\r")
	p.sees(pattern)
	p.idle()
}

func (w *world) wantTasks(want ...string) {
	w.t.Helper()
	var got []string
	for _, turn := range eventsOf[*journal.TurnStart](w, w.lastRun()) {
		got = append(got, turn.Task)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the tasks were %q, want %q", got, want)
	}
}

func TestChatTakesWhatIsTyped(t *testing.T) {
	w := newWorld(t)
	w.model(chatScript)
	check(t, os.MkdirAll(w.stateDir(), 0o700))
	check(t, os.WriteFile(filepath.Join(w.stateDir(), "history"), []byte("from the last release\nlater\n"), 0o600))
	w.env = append(w.env, `EDITOR=sh -c 'echo " and edited" >> "$0"'`)
	p := w.chatting()
	p.exchange("\x1b[200~a report\r\tat main.go\r\r    漢字\r\x1b[201~", "after 2 messages")
	p.exchange("not marked\r  as a paste", "after 4 messages")
	p.exchange("wrldx"+backspace+left+left+left+"o"+ctrlA+"héllo ", "after 6 messages")
	p.exchange("dropped"+ctrlC+ctrlR+"release", "after 8 messages")
	p.press("begun" + ctrlG)
	p.sees("> begun and edited\n")
	p.resize(24, 120)
	p.exchange("", "after 10 messages")
	p.exchange("/hlep", `did you mean /help\?`)
	p.press("/hel")
	p.sees("> /hel\n  /help · list the commands")
	p.exchange("\t", `/rewind(?s:.*)Ctrl-G`)
	p.exchange("/etc/hosts is a path", "after 12 messages")
	p.press(ctrlD)
	p.exits(0).checkTerminalIsRestored()
	const report = "a report\n\tat main.go\n\n    漢字"
	w.wantTasks(report, "not marked\n  as a paste", "héllo world", "from the last release", "begun and edited",
		"/etc/hosts is a path")

	p = w.chatting()
	p.exchange(ctrlR+"main.go", "after 2 messages")
	p.press("half a line")
	p.sees("> half a line")
	p.signal(syscall.SIGTERM)
	p.exits(130).checkTerminalIsRestored()
	p.sees("kept in the history: half a line")
	w.wantTasks(report)
}

func TestChatQueuesInterruptsAndSurvives(t *testing.T) {
	w := newWorld(t)
	w.model(chatScript)
	p := w.chatting()
	p.press("wait\r")
	p.sees(`\n  first\n  second\nroot +running`)
	p.press("also this\r")
	p.sees("queued: also this\n>\n")
	p.press(up + " one\r")
	p.sees("queued: also this one\n>\n")
	w.touch("go")
	p.sees(`\n> also this one\n\nafter 5 messages\n\nchanged .*\n.*tokens.* · context `)
	if got := eventsOf[*journal.Message](w, w.lastRun()); len(got) != 1 || got[0].Text != "also this one" {
		t.Errorf("the journal has the messages %+v", got)
	}

	p.press("hang\r")
	w.waitForFile("started")
	p.press("not yet\r")
	p.sees("queued: not yet")
	p.press(esc)
	p.sees(`nestbox: interrupted(?s:.*)\n> not yet\n  scripted`)
	w.lacks("second-call")
	p.exchange(ctrlC+"fail", "the model refuses")
	// The scripted model refuses a history in which a call has no result.
	p.exchange("escape", `a\\x1b\[2Jb|\n  ab\n`)
	p.sees(`a\\x1b\]0;title\\x07b \\x1b\[3J`)
	p.press("exit\r")
	p.exits(0)
	if regexp.MustCompile(`\x1b(\[[23]J|\]0;title)`).MatchString(p.stdout.String()) {
		t.Error("an escape sequence of the model's or a command's reached the terminal")
	}
	if screen := p.screen(); strings.Contains(screen, "queued:") || strings.Contains(screen, "Esc interrupts") {
		t.Error("a part of the live view is left in the scrollback")
	}
}

func TestChatShowsAndTakesBackChanges(t *testing.T) {
	w := newWorld(t)
	w.model(chatScript)
	w.writeFiles(map[string]string{
		"notes.txt": "start\n", ".env": "TOKEN=not-for-the-model\n",
		".agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy up\n---\nSweep the floor.\n",
	})
	p := w.chatting()
	p.exchange("edit one",
		`\n   start\n  \+edit one\n\nDone with edit one:\n\n• in notes.txt\n\nchanged 1 file \(\+1 -0\)`)
	p.wantOutput(&p.stdout, "\x1b[32m+edit one", "\x1b[1medit one")
	p.exchange("edit two", "Done with edit two")
	p.exchange("/diff", `\n\+edit one\n\+edit two\n`)
	p.exchange("/undo", "undid the turn")
	w.holds("notes.txt", "start\nedit one\n")
	p.exchange("!cat notes.txt; exit 3", `\nstart\nedit one\n\[exit code 3\]`)
	p.exchange("compare @no\t@.env", "attached notes.txt\n")
	p.exchange("/ti\t", "attached .*SKILL.md|> /tidy\n(?s:.*)after")
	p.press("/rewind\r")
	p.sees("which turn")
	p.press("1\r")
	p.sees(`rewound to before turn 1(?s:.*)\n> edit one\n  scripted`)
	w.holds("notes.txt", "start\n")
	p.exchange(ctrlC+"anew", `> anew\n\nafter 2 messages`)
	p.exchange("/until false", "must now pass: false")
	p.exchange("again", "check .*failed")
	p.press("q\r")
	p.exits(5)
	recorded, err := os.ReadFile(journal.Path(w.stateDir(), w.lastRun()))
	check(t, err)
	if text := string(recorded); strings.Contains(text, "not-for-the-model") || !strings.Contains(text, "Sweep") {
		t.Error("the model got a masked file, or did not get the skill")
	}
}

func TestChatApprovalIsNeverAnsweredByTypedText(t *testing.T) {
	for _, kind := range []string{"xterm", "dumb"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.model(chatScript)
			w.writeFiles(map[string]string{"caches/a": "", "old/a": "", "older/a": ""})
			w.env = append(w.env, "TERM="+kind, "NO_COLOR=1")
			p := w.command("--approve", "medium", "--no-undo").startAtTerminal()
			p.sees(`\n>\n`)
			p.press("two\r  lines")
			p.sees(`  lines\n`)
			// A person's Enter does not follow a paste at once.
			time.Sleep(time.Second)
			p.press("\r")
			p.sees(`after 2 messages(?s:.*)\n>\n`)
			p.press("risky\r")
			p.sees(`\$ until`)
			p.press("yes")
			w.touch("go")
			p.sees(`rm -rf caches\n┃ Risk high: (?s:.*)no, REASON.*\n(┃ |answer)>\n`)
			p.press("\r")
			p.sees("Type one of the answers")
			p.press("no, leave the caches alone\r")
			p.sees(`rm -rf old\n(?s:.*)no, REASON.*\n(┃ |answer)>\n`)
			p.press("always\r")
			p.sees(`leave the caches alone(?s:.*)tokens(?s:.*)\n(>|not sent:) yes\n`)
			p.signal(syscall.SIGTERM)
			p.exits(130).checkTerminalIsRestored()
			w.wantTasks("two\n  lines", "risky")
			w.holds("caches/a", "")
			w.lacks("old", "older")
			told := eventsOf[*journal.ToolResult](w, w.lastRun())[1].Text
			if !strings.Contains(told, "leave the caches") {
				t.Errorf("the model was told %q", told)
			}
			unwanted := map[string]string{"xterm": `\x1b\[[0-9;]+m`, "dumb": `\x1b`}[kind]
			if regexp.MustCompile(unwanted).MatchString(p.stdout.String()) {
				t.Errorf("the output matches %s", unwanted)
			}
		})
	}
}

func TestChatResumesAPickedRun(t *testing.T) {
	w := newWorld(t)
	w.model(chatScript)
	w.run(0, "edit earlier")
	w.run(0, "a later run")
	w.command("resume", "--pick").start().exits(2)
	p := w.command("resume", "--pick").startAtTerminal()
	p.sees(`› 1 .* ok +a later run\n  2 .* ok +edit earlier\n`)
	p.press(down + "\r")
	p.sees(`> edit earlier\n  ran 1 command\n\nDone with edit earlier`)
	p.idle()
	p.exchange("and now", "after 6 messages")
	p.press("wait\r")
	p.sees(`root +running`)
	p.signal(syscall.SIGTERM)
	p.exits(130)

	p = w.command("resume").startAtTerminal()
	p.sees(`> and now\n(?s:.*)> wait\n(?s:.*)now goes on(?s:.*)tokens`)
	p.idle()
	p.press(ctrlD)
	p.exits(0)
}

func TestChatOnARemoteEngineKeepsTextAtAHangUp(t *testing.T) {
	w := remoteWorld(t, true)
	w.model(chatScript)
	p := w.chatting()
	p.exchange("edit one", `\+edit one(?s:.*)changed 1 file`)
	p.exchange("look at @no\t", "attached notes.txt")
	p.exchange("/undo", "undid")
	w.lacks("notes.txt")
	p.press("half a line")
	p.sees("> half a line")
	p.signal(syscall.SIGHUP)
	p.exits(130)
	history, err := os.ReadFile(filepath.Join(w.stateDir(), "history"))
	if err != nil || !strings.HasSuffix(string(history), "/undo\nhalf a line\n") {
		t.Errorf("the history is %q, %v", history, err)
	}
}
