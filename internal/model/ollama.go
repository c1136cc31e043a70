package model

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/nestbox/nestbox/agent"
)

// LargerWindow says how to cure a window that is too small.
const LargerWindow = "give the server a larger window, for Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more"

// maxWindowQueries bounds the questions to a server that does not tell a model's window.
const maxWindowQueries = 3

// ollamaWindow is the context window that Ollama has given a model, which is often far below the model's own. Ollama
// refuses no prompt: it drops the oldest messages after the system's, and so the task first.
type ollamaWindow struct {
	// recognised is set once a reply has carried Ollama's fingerprint.
	recognised      atomic.Bool
	tokens, queries atomic.Int64
}

func (w *ollamaWindow) watch(event Event) {
	if bytes.Contains(event.Data, []byte(`"fp_ollama"`)) {
		w.recognised.Store(true)
	}
}

// replyRoom returns how many tokens Ollama's window leaves for the reply, or an *agent.OverflowError if that is too
// little. With another server, or an unknown window, there is no bound.
func (c *Client) replyRoom(ctx context.Context, req agent.Request) (int, error) {
	w := c.ollama
	host, _ := hostAndPath(c.config.BaseURL)
	isOllama := c.config.Provider == Ollama || strings.HasSuffix(host, ":11434") || w.recognised.Load()
	if isOllama && w.tokens.Load() == 0 && w.queries.Load() < maxWindowQueries {
		w.tokens.CompareAndSwap(0, int64(c.queryWindow(ctx)))
		w.queries.Add(1)
	}
	window := int(w.tokens.Load())
	if window == 0 {
		return maxCount, nil
	}
	prompt := cautiousEstimate(req)
	if room := window - prompt; room >= window/8 {
		return room, nil
	}
	return 0, &agent.OverflowError{Window: window, Message: fmt.Sprintf(
		"Ollama gives %s a window of %d tokens, and the prompt has about %d; %s",
		c.clean(c.config.Model), window, prompt, LargerWindow)}
}

// queryWindow returns 0 if the server does not tell.
func (c *Client) queryWindow(ctx context.Context) int {
	var running struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	// Only Ollama answers the first request. The second loads the model with the window that our requests will get,
	// which another client's may differ from.
	if json.Unmarshal(c.askOllama(ctx, http.MethodGet, "ps", nil), &running) != nil {
		return 0
	}
	load, _ := json.Marshal(map[string]string{"model": c.config.Model}) // Strings always encode.
	c.askOllama(ctx, http.MethodPost, "generate", load)
	if json.Unmarshal(c.askOllama(ctx, http.MethodGet, "ps", nil), &running) != nil {
		return 0
	}
	for _, m := range running.Models {
		if strings.EqualFold(m.Name, c.config.Model) || strings.EqualFold(m.Name, c.config.Model+":latest") {
			return bounded(m.Window)
		}
	}
	return 0
}

// askOllama calls Ollama's own API, and returns nil on any failure. One that matters fails the model call too, which
// explains it.
func (c *Client) askOllama(ctx context.Context, method, endpoint string, body []byte) []byte {
	ctx, cancel := context.WithTimeout(ctx, c.config.StallTimeout)
	defer cancel()
	url := strings.TrimSuffix(c.config.BaseURL, "/v1") + "/api/" + endpoint
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil
	}
	if c.config.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.config.APIKey)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil
	}
	return answer
}
