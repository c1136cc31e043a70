package scripted

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/agent"
)

func TestParse(t *testing.T) {
	script, err := Parse(`
		# A comment.
		task count *
		$ cat <<END
		>   {task} ${1}
		>
		> END
		+ echo two
		delay 200ms
		tokens 5000
		call calc {"x":
		= {1}|{2}|{3}|{last}|{system}|{messages}
		> {all}

		task count me never
		= shadowed
		task loop
		$ true
		repeat
		task fail
		status 500 no {task}
		task silent
		task long
		think hm
		cut
		= half
		task decline
		refuse no {task}
	`)
	if err != nil {
		t.Fatal(err)
	}
	results := []string{"{task}", "b\n"}
	for _, tt := range []struct {
		task string
		step int
		want Turn
	}{
		{"count a\nb", 0, Bash("cat <<END\n  count a\nb ${1}\n\nEND", "echo two")},
		{"count me never", 1, Turn{
			Calls: []agent.Call{{Name: "calc", Arguments: `{"x":`}}, Delay: 200 * time.Millisecond, Tokens: 5000,
		}},
		{"count x", 2, Answer("{task}|b\n|{3}|b\n|rules|3\n{task}\nb\n")},
		{"loop", 99, Bash("true")},
		{"fail", 0, Turn{Status: 500, Text: "no fail"}},
		{"silent", 0, Answer("b\n")},
		{"long", 0, Turn{Text: "half", Thinking: "hm", Cut: true}},
		{"decline", 0, Turn{Refusal: "no decline"}},
		{"loops", 0, Turn{Status: 400, Text: `the script has no reply for the task "loops"`}},
	} {
		got := script(Conversation{
			Task: tt.task, Step: tt.step, System: "rules", Results: results, Messages: make([]agent.Message, 3),
		})
		if !reflect.DeepEqual(got, tt.want) {
			t.Errorf("%q, step %d:\n got %+v\nwant %+v", tt.task, tt.step, got, tt.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                         `no "task" line`,
		"$ true":                   "starts with",
		"task *\nrun x":            `line 2: "run x": unknown directive`,
		"task *\n> x":              "nothing to continue",
		"task *\n+ x":              "no reply to add to",
		"task *\nrepeat":           "no reply to repeat",
		"task *\ncall":             "name is missing",
		"task *\ndelay soon":       "duration",
		"task *\ntokens 0":         "positive",
		"task *\nstatus 200 ok":    "400 to 599",
		"task *\ndelay 1s":         "no reply follows",
		"task a\ntokens 1\ntask b": "no reply follows",
		"task *\n= x\n$ y":         "never reached",
		"task *\n$ x\nrepeat\n= y": "never reached",
	} {
		if _, err := Parse(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v; want %q", text, err, want)
		}
	}
}

func TestMatch(t *testing.T) {
	for _, tt := range []struct {
		glob, text string
		want       bool
	}{
		{"*", "", true},
		{"a", "ab", false},
		{"a*a", "a", false},
		{"a*b*c", "a\ncb/bc", true},
		{"*b", "bc", false},
		{"[a]?", "[a]?", true},
	} {
		if got := match(tt.glob, tt.text); got != tt.want {
			t.Errorf("match(%q, %q) = %v", tt.glob, tt.text, got)
		}
	}
}
