package agent

import (
	"context"
	"reflect"
	"strings"
	"testing"
)

type replyFunc func(Request) Reply

func (f replyFunc) Complete(_ context.Context, r Request) (Reply, error) { return f(r), nil }

func TestAMessageDuringAReplyComesAfterItsFirstCall(t *testing.T) {
	var waiting []Message
	a := Agent{
		Model: replyFunc(func(r Request) Reply {
			if len(r.Messages) > 1 {
				return Reply{Message: Message{Text: "stopped"}}
			}
			waiting = []Message{{Role: RoleUser, Text: "stop"}}
			return Reply{Message: Message{Calls: []Call{{ID: "1"}, {ID: "2"}}}}
		}),
		Steer: func(context.Context) (taken []Message) {
			taken, waiting = waiting, nil
			return taken
		},
	}
	if answer, err := a.Run(t.Context(), "work"); answer != "stopped" || err != nil {
		t.Fatalf("got %q, %v", answer, err)
	}
	const skipped = "Not run: the user has sent a message"
	first, second, message := a.History[2].Text, a.History[3].Text, a.History[4].Text
	if strings.HasPrefix(first, skipped) || !strings.HasPrefix(second, skipped) || message != "stop" {
		t.Errorf("got %q, %q and %q", first, second, message)
	}
}

func TestCompactKeepsTheHistoryWithoutAWholeSummary(t *testing.T) {
	history := []Message{{Role: RoleSystem, Text: "rules"}, {Role: RoleUser, Text: "task"}}
	for _, reply := range []Reply{{}, {Message: Message{Text: "half"}, Cut: true}} {
		a := Agent{Model: replyFunc(func(Request) Reply { return reply }), History: history}
		if err := a.Compact(t.Context(), ""); err == nil || !reflect.DeepEqual(a.History, history) {
			t.Errorf("%+v gives %v and the history %+v", reply, err, a.History)
		}
	}
}
