package anthropic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/shareddata"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
	"github.com/nestbox/nestbox/internal/model/openai"
)

// recording is a line of the index of real replies. Those of the Responses API are in the same index.
type recording struct {
	File, API string
	Status    int
	Stream    bool
	Expect    struct {
		Text, Reasoning string
		Calls           []struct{ Name, Arguments string } `json:"tool_calls"`
		Prompt          int                                `json:"prompt_tokens"`
		Completion      int                                `json:"completion_tokens"`
		Cached          int                                `json:"cached_tokens"`
		Written         int                                `json:"cache_write_tokens"`
		Stop            string                             `json:"stop_reason"`
		Error           string                             `json:"error_message"`
		Blocks          []string
	}
}

func TestRecordings(t *testing.T) {
	lines := bytes.Split(bytes.TrimSpace(shareddata.Read(t, "wire-native/index.jsonl")), []byte("\n"))
	if len(lines) < 24 {
		t.Errorf("the index lists only %d recordings", len(lines))
	}
	for _, line := range lines {
		var r recording
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		t.Run(r.File, func(t *testing.T) { r.check(t, shareddata.Read(t, "wire-native/"+r.File)) })
	}
}

func (r recording) check(t *testing.T, body []byte) {
	want, contentType, newClient := r.Expect, "application/json", dial
	if strings.Contains(r.File, "count-tokens") {
		// nestbox never asks for a count. The answer to that has the shape of a reply's usage.
		var counted usage
		counted.update(body)
		if counted.total().PromptTokens != want.Prompt {
			t.Errorf("got %+v, want %d", counted, want.Prompt)
		}
		return
	}
	if r.Stream {
		contentType = "text/event-stream"
	}
	if r.API != api {
		newClient = openai.New
	}
	f := newClient.Fake(t, model.Config{API: r.API, Retries: -1}, Respond(r.Status, contentType, string(body)))
	var streamed string
	ctx := model.Observe(t.Context(), model.Observer{Text: func(delta string) { streamed += delta }})
	reply, err := f.Complete(ctx, Question())

	u := reply.Usage
	counts := []int{u.PromptTokens, u.CompletionTokens, u.CachedTokens, u.CacheWriteTokens}
	if !slices.Equal(counts, []int{want.Prompt, want.Completion, want.Cached, want.Written}) || u.Estimated {
		t.Errorf("got %+v, want %+v", u, want)
	}
	if want.Error != "" || want.Stop == "refusal" {
		WantError(t, err, cmp.Or(want.Error, "refused the request: This request triggered"))
		if _, full := errors.AsType[*agent.OverflowError](err); full != strings.Contains(r.File, "context") {
			t.Errorf("overflow is %v for %v", full, err)
		}
		return
	}
	got := reply.Message
	if err != nil || reply.Cut != (want.Stop == "max_tokens") || got.Text != want.Text || streamed != want.Text ||
		got.Reasoning != want.Reasoning || len(got.Calls) != len(want.Calls) {
		t.Fatalf("got %+v and %v, streamed %q; want %+v", reply, err, streamed, want)
	}
	for i, call := range got.Calls {
		if call.Name != want.Calls[i].Name || call.Arguments != want.Calls[i].Arguments || call.ID == "" {
			t.Errorf("got %+v, want %+v", call, want.Calls[i])
		}
	}
	if r.API == api {
		f.MustComplete(after(t, Question(), reply))
		r.checkSentBack(t, f.Bodies[1], body)
	}
}

// checkSentBack checks that the next request has the reply's blocks in their order, with the thinking as it came.
func (r recording) checkSentBack(t *testing.T, sent string, recorded []byte) {
	var kinds []string
	for _, b := range decodeWithSDK(t, sent).Messages[1].OfAssistant.Content {
		kinds = append(kinds, *b.GetType())
		for _, secret := range []*string{b.GetSignature(), b.GetData()} {
			if secret != nil && !bytes.Contains(recorded, []byte(`"`+*secret+`"`)) {
				t.Errorf("%q is not in the recording", *secret)
			}
		}
		if text := b.GetThinking(); text != nil && *text != r.Expect.Reasoning {
			t.Errorf("sent the thinking %q", *text)
		}
	}
	providersOwn := func(kind string) bool { return kind == "server_tool_use" || kind == "advisor_tool_result" }
	if want := slices.DeleteFunc(r.Expect.Blocks, providersOwn); !slices.Equal(kinds, want) {
		t.Errorf("sent %v, want %v", kinds, want)
	}
}
