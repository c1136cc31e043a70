package agent

import (
	"context"
	"reflect"
	"testing"
)

type replyFunc func(Request) Reply

func (f replyFunc) Complete(_ context.Context, r Request) (Reply, error) { return f(r), nil }

func TestAMessageBeforeTheFirstCallSkipsThemAll(t *testing.T) {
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
	var got []string
	for _, m := range a.History[2:5] {
		got = append(got, m.CallID+m.Text[:4])
	}
	if want := []string{"1Not ", "2Not ", "stop"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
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
