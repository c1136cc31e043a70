package model_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

// ollama lists the model m with a window of 4,096 tokens once a request has loaded it.
func ollama() http.HandlerFunc {
	running := `{"name":"other:latest","context_length":99999}`
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/ps" {
			fmt.Fprintf(w, `{"models":[%s]}`, running)
			return
		}
		running += `,{"name":"m:latest","context_length":4096}`
		Streaming(SSE(`{"system_fingerprint":"fp_ollama","choices":[{"delta":{"content":"hello"}}]}`, Done))(w, r)
	}
}

func TestAPromptThatOllamaWouldCutOverflows(t *testing.T) {
	for server, config := range map[string]model.Config{
		"the preset": {Provider: model.Ollama}, "its port": {BaseURL: "http://gpu.example:11434/v1"}, "its reply": {},
	} {
		for text, fits := range map[string]bool{
			strings.Repeat("plain words ", 800): true, strings.Repeat("plain words ", 1400): false,
			strings.Repeat("3f9a0c71", 600): false, strings.Repeat("汉字", 2000): false,
		} {
			f := dial.Fake(t, config, ollama())
			reply, err := f.Try(agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: text}}})
			full, overflows := errors.AsType[*agent.OverflowError](err)
			if overflows == fits || (reply.Message.Text == "hello") != fits || overflows && full.Window != 4096 {
				t.Errorf("%s, %.12q: got %+v, %v", server, text, reply, err)
			}
			if !fits {
				WantParts(t, fmt.Sprint(err), "OLLAMA_CONTEXT_LENGTH")
			}
		}
	}
}

func TestOllamaIsAskedOnceAndItsReplyStaysInTheWindow(t *testing.T) {
	f := dial.Fake(t, model.Config{Provider: model.Ollama}, ollama())
	f.MustComplete(Question())
	f.MustComplete(Question())
	const want = "[/api/ps /api/generate /api/ps /v1/chat/completions /v1/chat/completions]"
	if got := fmt.Sprint(f.Paths); got != want {
		t.Errorf("got %s", got)
	}
	WantParts(t, f.Bodies[3], `"max_tokens":4087,`)
}

func TestAServerThatTellsNoWindowStillAnswers(t *testing.T) {
	f := dial.Fake(t, model.Config{Provider: model.Ollama}, Greet())
	for range 10 {
		f.MustComplete(Question())
	}
	if len(f.Paths) != 13 {
		t.Errorf("got %v", f.Paths)
	}
}
