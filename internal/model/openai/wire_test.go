package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/shareddata"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

type recording struct {
	File   string
	Status int
	Stream bool
	Expect struct {
		Text, Reasoning string
		Calls           []struct{ Name, Arguments string } `json:"tool_calls"`
		Prompt          int                                `json:"prompt_tokens"`
		Completion      int                                `json:"completion_tokens"`
		Error           string                             `json:"error_message"`
	}
}

func readWire(t *testing.T, name string) []byte {
	t.Helper()
	return shareddata.Read(t, "wire/"+name)
}

func TestRecordings(t *testing.T) {
	lines := bytes.Split(bytes.TrimSpace(readWire(t, "index.jsonl")), []byte("\n"))
	if len(lines) < 40 {
		t.Errorf("the index lists only %d recordings", len(lines))
	}
	for _, line := range lines {
		var r recording
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		t.Run(r.File, func(t *testing.T) { checkRecording(t, r) })
	}
}

func checkRecording(t *testing.T, r recording) {
	contentType, want := "application/json", r.Expect
	if r.Stream {
		contentType = "text/event-stream"
	}
	var streamed string
	ctx := model.Observe(t.Context(), model.Observer{Text: func(delta string) { streamed += delta }})
	url := Serve(t, Respond(r.Status, contentType, string(readWire(t, r.File))))
	reply, err := dial.Connect(t, url, Key).Complete(ctx, Question())
	if want.Error != "" {
		WantError(t, err, want.Error)
		if _, full := errors.AsType[*agent.OverflowError](err); full != strings.Contains(r.File, "context") {
			t.Errorf("overflow is %v for %v", full, err)
		}
		return
	}
	if err != nil || reply.Cut {
		t.Fatalf("got %+v, %v", reply, err)
	}
	// The index leaves the tags in the text.
	if thought, text, ok := strings.Cut(strings.TrimPrefix(want.Text, thinkOpen), thinkClose); ok {
		want.Reasoning, want.Text = strings.TrimSpace(thought), strings.TrimSpace(text)
	}
	got := reply.Message
	if got.Text != want.Text || streamed != want.Text || got.Reasoning != want.Reasoning ||
		len(got.Calls) != len(want.Calls) {
		t.Fatalf("got %+v, streamed %q; want %+v", got, streamed, want)
	}
	taken := map[string]bool{"": true}
	for i, call := range got.Calls {
		if call.Name != want.Calls[i].Name || call.Arguments != want.Calls[i].Arguments || taken[call.ID] {
			t.Errorf("got %+v; want %+v with an ID of its own", call, want.Calls[i])
		}
		taken[call.ID] = true
	}
	// The index gives completion_tokens as sent, and these two count reasoning only in the total.
	want.Completion += map[string]int{"gemini-tool-empty-id.json": 62, "xai-reasoning-parallel-tools.sse": 266}[r.File]
	u := reply.Usage
	if u.PromptTokens != want.Prompt || u.CompletionTokens != want.Completion || u.Estimated {
		t.Errorf("got %+v; want %d and %d", u, want.Prompt, want.Completion)
	}
	cost, priced := map[string]float64{
		"avian-kimi-reasoning-parallel-tools.sse": 0.0003287, "openrouter-claude-reasoning.sse": 0.000669,
		"openrouter-gemini-parallel-tools.sse": 0.00008725, "xai-reasoning-parallel-tools.sse": 0.00055964,
	}[r.File]
	if u.Priced != priced || math.Abs(u.Cost-cost) > 1e-12 {
		t.Errorf("got %+v; want a cost of %v", u, cost)
	}
}

func TestRecordedSignatureGoesBackWithItsWholeText(t *testing.T) {
	stream := string(readWire(t, "openrouter-claude-reasoning.sse"))
	f := dial.Fake(t, model.Config{Provider: "openrouter"}, Streaming(stream))
	f.MustComplete(resumed(t, f.MustComplete(Question())))
	WantParts(t, f.Bodies[1], `"reasoning_details":[{"format":"anthropic-claude-v1","index":0,"signature":"Et0BCkgI`,
		`"text":"This is a simple arithmetic question. 2+2 equals 4.","type":"reasoning.text"}]`)
}
