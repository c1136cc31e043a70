package ask

import (
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestParse(t *testing.T) {
	for reply, want := range map[string]Proposal{
		"Use {this}:\n```json\n{\"command\": \"awk '{print}'\", \"risk_level\": \"LOW\"}\n```": {
			Command: "awk '{print}'", Risk: "low",
		},
		`{"command": "draft"} or better {"command": "ps", "host": "true"} {"x": 1}`: {Command: "ps", Host: true},
		`{"answer": {"command": "rm 日志", "risk_level": "高风险", "intent": "删除"}}`: {
			Command: "rm 日志", Risk: "high", Intent: "删除",
		},
		`{"command": null, "explanation": "no"}`: {Explanation: "no"},
	} {
		if got, err := Parse(reply); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", reply, got, err)
		}
	}
	for _, reply := range []string{"", "ls", `{"command": "ls`, `{"command": ["ls"]}`, strings.Repeat("{", 1e5)} {
		if got, err := Parse(reply); err == nil {
			t.Errorf("%.40s: got %+v", reply, got)
		}
	}
}

func TestLengthCountsCharacters(t *testing.T) {
	if p := (Proposal{Command: "ls 日志"}); p.Check(5) != nil || p.Check(4) == nil {
		t.Errorf("at 5: %v; at 4: %v", p.Check(5), p.Check(4))
	}
}
