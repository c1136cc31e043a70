package anthropic

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

func thought(signature string) http.HandlerFunc {
	return Respond(http.StatusOK, "application/json", `{"type":"message","stop_reason":"tool_use","content":[`+
		`{"type":"thinking","thinking":"","signature":"`+signature+`"},{"type":"text","text":"\n"},`+
		`{"type":"tool_use","id":"a","name":"t","input":{}}]}`)
}

// step makes one model call, and returns the next request.
func step(t *testing.T, f *Fake, req agent.Request) agent.Request {
	t.Helper()
	return after(t, req, f.MustComplete(req))
}

func TestThinkingIsDroppedForGoodWhenTheHistoryChanges(t *testing.T) {
	for name, change := range map[string]func(*agent.Request){
		"a result": func(req *agent.Request) { req.Messages[2].Text = "shorter" },
		"the task": func(req *agent.Request) { req.Messages[0].Text = "summary" },
		"tools":    func(req *agent.Request) { req.Tools = []agent.ToolSpec{{Name: "new"}} },
	} {
		t.Run(name, func(t *testing.T) {
			f := dial.Fake(t, model.Config{}, thought("one"), thought("two"), thought("three"), greet())
			req := step(t, f, step(t, f, Question()))
			WantParts(t, f.Bodies[1], `[{"type":"thinking","thinking":"","signature":"one"},{"type":"tool_use"`)
			change(&req)
			step(t, f, step(t, f, req))
			WantParts(t, f.Bodies[2], "!signature")
			WantParts(t, f.Bodies[3], `!"one"`, `!"two"`, `"three"`)
		})
	}
}

func TestRefusedThinkingIsDroppedOnce(t *testing.T) {
	invalid := Refuse(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
	config := model.Config{Model: "claude-opus-5-5", Retries: -1}
	f := dial.Fake(t, config, thought("one"), invalid, thought("two"), invalid)
	req := step(t, f, step(t, f, Question()))
	WantParts(t, f.Bodies[2], "!signature", "adaptive")

	_, err := f.Try(req)
	WantError(t, err, "Invalid `signature`")
	WantParts(t, f.Bodies[3], `!"one"`, `"two"`)
	if len(f.Bodies) != 5 {
		t.Errorf("sent %d requests", len(f.Bodies))
	}
}

func TestThinkingGoesBackToItsOriginAlone(t *testing.T) {
	req := step(t, dial.Fake(t, model.Config{}, thought("one")), Question())
	WantParts(t, send(t, model.Config{}, req), `"one"`)
	WantParts(t, send(t, model.Config{BaseURL: "http://localhost:1/v1"}, req), `!"one"`)
	WantParts(t, send(t, model.Config{Model: "other"}, req), `!"one"`)

	// A container can write any history.
	req.Messages[1].Opaque = []byte(strings.Replace(string(req.Messages[1].Opaque), `"type":"text"`, `"type":"x"`, 1))
	WantParts(t, send(t, model.Config{}, req), `!"x"`)
}

func TestOlderModelFinishesATurnWithoutThinking(t *testing.T) {
	refusal := Refuse(400, "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found "+
		"`tool_use`. When `thinking` is enabled, a final `assistant` message must start with a thinking block")
	req := after(t, Question(), agent.Reply{Message: agent.Message{
		Role: agent.RoleAssistant, Calls: []agent.Call{{ID: "a", Name: "t"}},
	}})
	f := dial.Fake(t, model.Config{Model: "claude-haiku-4-5"}, refusal, greet())
	req = step(t, f, req)
	req.Messages = append(req.Messages, Question().Messages...)
	f.MustComplete(req)
	WantParts(t, f.Bodies[1], "!thinking")
	WantParts(t, f.Bodies[2], "budget_tokens")
}

type chattyTool struct{}

func (chattyTool) Spec() agent.ToolSpec { return agent.ToolSpec{Name: "bash"} }

func (chattyTool) Run(context.Context, agent.Call) (string, error) {
	return strings.Repeat("output ", 300), nil
}

// The scripted server refuses thinking whose conversation has changed, and no request here may meet that.
func TestAgentShrinksAHistoryWithThinking(t *testing.T) {
	const steps = 30
	var replies, kept, sent int
	server, err := scripted.Start(func(c scripted.Conversation) scripted.Turn {
		replies++
		if len(c.Tools) == 0 || replies >= steps {
			return scripted.Answer("done")
		}
		if c.Step > 0 && c.Messages[len(c.Messages)-2].Reasoning != "" {
			kept++
		}
		turn := scripted.Bash("make")
		turn.Thinking, turn.Calls[0].ID = fmt.Sprint("thought ", replies), fmt.Sprint("c", replies)
		return turn
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	a := agent.Agent{Model: dial.Connect(t, strings.TrimSuffix(server.URL(), "/v1"), Key), Window: 6000}
	a.Tools = []agent.Tool{chattyTool{}}
	_, err = a.Run(model.Observe(t.Context(), model.Observer{Sent: func([]byte) { sent++ }}), "build")
	if err != nil || sent != replies || kept < steps/2 || kept > steps-4 {
		t.Errorf("got %v after %d requests and %d replies, with the last thinking kept in %d", err, sent, replies, kept)
	}
}
