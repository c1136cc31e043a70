package ask

import (
	"fmt"
	"strings"
	"testing"
)

func TestMemory(t *testing.T) {
	var m Memory
	stderr := "start" + strings.Repeat("错", oldStderr)
	turn := func(i int) Turn {
		try := Try{Proposal: Proposal{Command: "x"}, Ran: true, Stdout: fmt.Sprint("out", i), Stderr: stderr}
		return Turn{fmt.Sprint("request", i), []Try{try}}
	}
	for i := range 5 {
		m.Add(turn(i))
	}
	messages, all := m.Messages("", turn(5)), ""
	for i, message := range messages {
		all += message.Text
		if i > 0 && message.Role == messages[i-1].Role {
			t.Errorf("two %s messages in a row", message.Role)
		}
	}
	for text, want := range map[string]int{
		"request0": 1, "request1": 1, "out1": 0, "out2": 1, "out4": 1, "start": 1, stderr[5:]: 6, correctionPrompt: 1,
	} {
		if got := strings.Count(all, text); got != want {
			t.Errorf("%.20q is there %d times, want %d", text, got, want)
		}
	}
}
