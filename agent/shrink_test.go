package agent

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// smallModel makes a call in each of its replies, refuses what is over its window, and checks each request.
type smallModel struct {
	t *testing.T
	// window is in bytes, four to a token. tells says whether a refusal names it.
	window                              int
	tells, summarises                   bool
	arguments                           func() string
	steps, refusals, summaries, shrinks int
	last                                []Message
}

const theTask = "count the sheep"

func (m *smallModel) complete(request Request) (Reply, error) {
	if size(request.Messages) > m.window {
		m.refusals++
		return Reply{}, &OverflowError{Message: "too long", Window: map[bool]int{true: m.window / 4}[m.tells]}
	}
	if request.Summary {
		m.summaries++
		return Reply{Message: Message{Text: map[bool]string{true: "many sheep so far"}[m.summarises]}}, nil
	}
	if request.Shrunk {
		m.shrinks++
	} else if len(m.last) > 0 && !reflect.DeepEqual(request.Messages[:len(m.last)], m.last) {
		m.t.Fatalf("step %d: the beginning changed without a shrinking", m.steps)
	}
	m.last = request.Messages
	if request.Messages[0].Text != "system" || !strings.HasPrefix(request.Messages[1].Text, theTask) {
		m.t.Fatalf("step %d: the task is gone: %+v", m.steps, request.Messages[:2])
	}
	for i, message := range request.Messages {
		hasResult := i+1 < len(request.Messages) && len(message.Calls) == 1 &&
			request.Messages[i+1].CallID == message.Calls[0].ID
		if len(message.Calls) > 0 && !hasResult || message.Role == RoleTool && len(request.Messages[i-1].Calls) == 0 {
			m.t.Fatalf("step %d: a call is parted from its result", m.steps)
		}
	}
	reply := Reply{Usage: Usage{PromptTokens: size(request.Messages) / 4}}
	m.steps++
	if m.steps%250 == 0 {
		reply.Message.Text = "done"
	} else {
		reply.Message.Calls = []Call{{ID: fmt.Sprint(m.steps), Name: "tool", Arguments: m.arguments()}}
	}
	return reply, nil
}

func TestLongRunsFitASmallWindow(t *testing.T) {
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		text := func(usual, rare int) func() string {
			return func() string {
				if random.IntN(40) == 0 {
					return strings.Repeat("中", rare/3)
				}
				return strings.Repeat("x", 1+random.IntN(usual))
			}
		}
		m := &smallModel{t: t, window: 64_000, tells: seed&1 > 0, summarises: seed&2 > 0, arguments: text(300, 70_000)}
		result := text(3000, 150_000)
		a := Agent{
			Model: modelFunc(m.complete), Tools: []Tool{toolFunc(func(Call) (string, error) { return result(), nil })},
			History: []Message{{Role: RoleSystem, Text: "system"}}, Window: map[bool]int{true: 16_000}[seed&4 > 0],
		}
		for _, task := range []string{theTask, "go on"} {
			if answer, err := a.Run(t.Context(), task); answer != "done" || err != nil {
				t.Fatalf("seed %d: got %q, %v after %d steps", seed, answer, err, m.steps)
			}
		}
		if m.summaries == 0 || m.shrinks > 100 || m.refusals > 10 || a.Window > 0 && m.refusals > 0 {
			t.Errorf("seed %d: %d summaries, %d shrinkings and %d refusals", seed, m.summaries, m.shrinks, m.refusals)
		}
	}
}

func TestOldOutputGoesBeforeTurnsDo(t *testing.T) {
	m := &smallModel{t: t, window: 64_000, arguments: func() string { return "{}" }}
	a := Agent{
		Model:   modelFunc(m.complete),
		Tools:   []Tool{toolFunc(func(Call) (string, error) { return strings.Repeat("x", 9000), nil })},
		History: []Message{{Role: RoleSystem, Text: "system"}}, MaxSteps: 20,
	}
	_, err := a.Run(t.Context(), theTask)
	if !errors.Is(err, ErrStepLimit) || m.shrinks == 0 || m.summaries > 0 || len(a.History) != 42 {
		t.Errorf("got %v, with %d shrinkings, %d summaries and %d messages",
			err, m.shrinks, m.summaries, len(a.History))
	}
}

func TestATaskThatCannotFitFails(t *testing.T) {
	m := &smallModel{t: t, window: 1000}
	a := Agent{Model: modelFunc(m.complete)}
	_, err := a.Run(t.Context(), strings.Repeat("x", 2000))
	if err == nil || !strings.Contains(err.Error(), "shorten the task") || m.refusals > 3 {
		t.Errorf("got %v after %d refusals", err, m.refusals)
	}
}
