package agent

import (
	"errors"
	"strings"
	"testing"
)

// replies is a model that gives them in order, and then repeats the last.
func replies(all ...Reply) Model {
	asked := 0
	return modelFunc(func(Request) (Reply, error) {
		asked++
		return all[min(asked, len(all))-1], nil
	})
}

func said(text string) Reply  { return Reply{Message: Message{Text: text}} }
func cutAt(text string) Reply { return Reply{Message: Message{Text: text}, Cut: true} }

func TestACutReplyIsNeverTheAnswer(t *testing.T) {
	call := Reply{Message: Message{Text: "aside", Calls: []Call{{ID: "1", Name: "tool"}}}}
	cutCall := Reply{Message: call.Message, Cut: true}
	for name, tt := range map[string]struct {
		model Model
		want  string
	}{
		"continued":             {replies(cutAt("one, "), cutAt("tw"), said("o")), "one, two"},
		"nothing but reasoning": {replies(cutAt(""), said("whole")), "whole"},
		"work goes on":          {replies(cutAt("I will"), call, said("done")), "done"},
		"cut now and then": {
			replies(cutAt("a"), cutAt("b"), cutAt("c"), call, cutAt("d"), cutCall, cutAt("e"), said("f")), "ef",
		},
		"always cut":      {model: replies(cutAt("half"))},
		"always cut call": {model: replies(cutCall)},
	} {
		a := Agent{Model: tt.model, MaxSteps: 20}
		got, err := a.Run(t.Context(), "task")
		if got != tt.want || errors.Is(err, ErrCut) != (tt.want == "") || err == nil && Answer(a.History) != got {
			t.Errorf("%s: got %q, %v, and %q from the history; want %q", name, got, err, Answer(a.History), tt.want)
		}
	}
}

func TestALaterRunFinishesACutAnswer(t *testing.T) {
	for task, want := range map[string]string{"": "aaaaend", "another task": "end"} {
		a := Agent{Model: replies(cutAt("a"))}
		if _, err := a.Run(t.Context(), "task"); !errors.Is(err, ErrCut) {
			t.Fatal(err)
		}
		later := Agent{Model: replies(said("end")), History: a.History}
		if got, err := later.Run(t.Context(), task); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", task, got, err, want)
		}
	}
}

func TestShrinkingBetweenCutRepliesKeepsTheTaskAndTheAnswer(t *testing.T) {
	part, asked := strings.Repeat("x", 1000), 0
	a := Agent{Window: 1000, Model: modelFunc(func(request Request) (Reply, error) {
		if request.Summary {
			return cutAt("half a summary"), nil
		}
		if first := request.Messages[0].Text; !strings.HasPrefix(first, theTask) || strings.Contains(first, "half a") {
			t.Errorf("the history starts with %q", first)
		}
		asked++
		if asked < maxCuts {
			return cutAt(part), nil
		}
		if !request.Shrunk {
			t.Error("the history was not shrunk")
		}
		return said("."), nil
	})}
	if got, err := a.Run(t.Context(), theTask); got != strings.Repeat(part, maxCuts-1)+"." || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}
