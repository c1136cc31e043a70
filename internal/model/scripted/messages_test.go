package scripted

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestMessagesRefusesWhatAnthropicDoes(t *testing.T) {
	const user, mark = `{"role":"user","content":"x"}`, `{"type":"text","text":"x","cache_control":{}}`
	between := func(content string) string {
		return user + `,{"role":"assistant","content":[` + content + `]},` + user
	}
	server, _ := start(t, func(c Conversation) Turn { return Answer("got " + c.Task) })
	for messages, want := range map[string]string{
		user: `"content":[{"type":"text","text":"got x"}]`,
		user + `,{"role":"assistant","content":"x"}`:                 "must be the user's",
		between(`{"type":"text","text":" "}`):                        "messages.1.content.0: this block",
		between(`{"type":"thinking","thinking":"","signature":"s"}`): "invalid `signature`",
		between(`{"type":"tool_use","id":"a","input":{}}`):           "has no result",
		between(strings.Repeat(mark+",", 4) + mark):                  "at most 4",
	} {
		body := strings.NewReader(`{"max_tokens":1,"messages":[` + messages + `]}`)
		resp, err := http.Post(server.URL()+"/messages", "application/json", body)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, want %s", messages, got, want)
		}
	}
}

func TestCacheKeepsTheDocumentedRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c cache
		for _, tt := range []struct {
			name                  string
			idle                  time.Duration
			blocks, read, written int
		}{
			{"too short", 0, 10, 0, 0},
			{"first", 0, 11, 0, 11},
			{"longer", 4 * time.Minute, 30, 11, 19},
			{"a read renews an entry", 4 * time.Minute, 11, 11, 0},
			{"too far back", 0, 50, 0, 50},
			{"expired", 6 * time.Minute, 50, 0, 50},
		} {
			const blockTokens = 100
			time.Sleep(tt.idle)
			var prompt []promptBlock
			for i := range tt.blocks {
				prompt = append(prompt, promptBlock{fmt.Sprintf("%*d", blockTokens*bytesPerToken, i), i == tt.blocks-1})
			}
			u, write := c.read("m", prompt)
			write()
			if u.CachedTokens != tt.read*blockTokens || u.CacheWriteTokens != tt.written*blockTokens {
				t.Errorf("%s: got %+v", tt.name, u)
			}
		}
	})
}
