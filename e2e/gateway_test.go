package e2e

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// askUntilRefused is a program that knows nothing of nestbox. The first call is streamed.
const askUntilRefused = `env; curl -sS "$OPENAI_BASE_URL/models"
for stream in true false false false; do
	curl -sS -w '%{http_code}\n' -H "Authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/chat/completions" \
		-d '{"model": "other", "stream": '$stream', "messages": [{"role": "user", "content": "hi"}]}'
done`

func TestModelGatewayKeepsTheKeyTheModelAndTheBudget(t *testing.T) {
	w := newWorld(t)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if c.Model != "scripted" || c.Authorization != "Bearer "+modelKey {
			t.Errorf("the provider was asked for %q with %q", c.Model, c.Authorization)
		}
		return scripted.Turn{Text: "hello " + modelKey, Tokens: 1_000_000}
	})
	for limit, flags := range map[string][]string{
		"token limit": {"--max-tokens", "1500k"},
		"step limit":  {"--max-steps", "2"},
		"cost limit":  {"--max-cost", "1.5", "--price", "scripted=1/1"},
	} {
		args := append([]string{"exec", "--model-gateway"}, flags...)
		p := w.command(append(args, "--", "bash", "-c", askUntilRefused)...).start().exits(0)
		for _, text := range []string{
			"OPENAI_MODEL=scripted", `"id":"scripted"`, "[DONE]\n\n200", `"hello [`, "200\n", limit, "402\n", "402\n",
		} {
			p.expect(&p.stdout, text)
		}
		if strings.Contains(p.stdout.String(), modelKey) || strings.Count(p.stderr.String(), limit) != 1 {
			t.Errorf("%s: the key is in the output, or there is not one notice", limit)
		}
		replies, end := eventsOf[*journal.ModelReply](w, w.lastRun()), eventsOf[*journal.RunEnd](w, w.lastRun())[0]
		if len(replies) != 2 || end.Usage.TotalTokens != 2_000_000 {
			t.Errorf("%s: the journal has %d replies and %+v", limit, len(replies), end.Usage)
		}
	}
	p := w.command("exec", "--max-tokens", "5", "--", "true").start().exits(125)
	p.expect(&p.stderr, "add --model-gateway")
}
