package config

import (
	"maps"
	"testing"

	"github.com/nestbox/nestbox/internal/model"
)

func TestZeroIsAValue(t *testing.T) {
	m := newMachine(t)
	if c := m.load(Input{}); c.Temperature != nil || c.Retries != 0 || c.ReplyTokens != 0 || c.MaxCost != Off {
		t.Errorf("the defaults are %+v", c)
	}
	m.write(m.userFile, "llm: {temperature: 0, retries: 0, max_tokens: 2k}\nsandbox: {max_cost: $1.50}")
	c := m.load(Input{})
	if c.Temperature == nil || *c.Temperature != 0 || c.Retries != Off || c.ReplyTokens != 2000 || c.MaxCost != 1.5 {
		t.Errorf("got %+v", c)
	}
}

func TestPrices(t *testing.T) {
	m := newMachine(t)
	want := map[string]model.Price{
		"gpt-5.1": {Input: 1.25, CachedInput: 0.125, Output: 10}, "a/b:free": {Input: 2, CachedInput: 2, Output: 3},
		"m": {Input: 4, CachedInput: 1, Output: 5, CacheWrite: 6},
		"w": {Input: 1, CachedInput: 1, Output: 2, CacheWrite: 3},
	}
	for name, text := range asSaved("llm:\n  prices:\n    gpt-5.1: {input: 1.25, cached_input: 0.125, output: $10}\n" +
		"    w: {input: 1, output: 2, cache_write: 3}\n" +
		"    a/b:free:\n      input: 2\n      output: 3\n    m: {input: 9, output: 9}\n") {
		m.write(m.userFile, text)
		if c := m.load(Input{Flags: Flags{"price": {"m=$4/5/1/6"}}}); !maps.Equal(c.Prices, want) {
			t.Errorf("%s gives %v", name, c.Prices)
		}
	}
}

func TestBadModelSettingsNameTheCause(t *testing.T) {
	m := newMachine(t)
	for text, want := range map[string]string{
		"prices: {m: {input: 1,25, output: 2}}": "no comma", "prices: {m: {input: -1, output: 2}}": `input "-1"`,
		"prices: {m: {input: 1}}": "needs both", "prices: {m: {input: 1, ouptut: 2}}": "did you mean output?",
		"prices: {m: 3}": "must have the form", "provider: deepsek": "did you mean deepseek?",
		"provider: vllm": "--base-url", "api: rest": "chat, responses or messages", "temperature: NaN": "from 0 to 2",
	} {
		m.write(m.userFile, "llm:\n  "+text)
		m.contains(m.refusal(Input{}), ":2: ", want)
	}
	m.contains(m.refusal(Input{Flags: Flags{"price": {"m=1"}, "max-cost": {"0", "1,5"}}}),
		"MODEL=INPUT/OUTPUT", "above 0", "no comma")
}
