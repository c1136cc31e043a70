package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// sources are the providers that nestbox has a preset for, each with the name of Catwalk's file.
var sources = []struct {
	name, file string
	// suggested replaces Catwalk's default where that is of an older generation.
	suggested string
	// subscription is set where tokens are not what is paid for.
	subscription bool
}{
	{name: "openai", file: "openai"},
	{name: "deepseek", file: "deepseek"},
	{name: "zhipu", file: "zhipu", suggested: "glm-5.3"},
	{name: "zhipu-coding", file: "zhipu-coding", subscription: true},
	{name: "anthropic", file: "anthropic", suggested: "claude-sonnet-5-5"},
	{name: "gemini", file: "gemini"},
	{name: "openrouter", file: "openrouter", suggested: "anthropic/claude-sonnet-5.5"},
	{name: "azure", file: "azure"},
	{name: "alibaba", file: "alibaba-singapore"},
	{name: "baseten", file: "baseten"},
	{name: "cerebras", file: "cerebras"},
	{name: "fireworks", file: "fireworks"},
	{name: "groq", file: "groq"},
	{name: "huggingface", file: "huggingface"},
	{name: "moonshot", file: "moonshot"},
	{name: "nebius", file: "nebius"},
	{name: "xai", file: "xai"},
}

type provider struct {
	Key       string  `json:"api_key"`
	Endpoint  string  `json:"api_endpoint"`
	Suggested string  `json:"default_large_model_id"`
	Models    []model `json:"models"`
}

type model struct {
	ID            string   `json:"id"`
	Input         float64  `json:"cost_per_1m_in"`
	Output        float64  `json:"cost_per_1m_out"`
	InCached      float64  `json:"cost_per_1m_in_cached"`
	OutCached     float64  `json:"cost_per_1m_out_cached"`
	Window        int      `json:"context_window"`
	ReplyLimit    int      `json:"default_max_tokens"`
	Vision        bool     `json:"supports_attachments"`
	Reasons       bool     `json:"can_reason"`
	Efforts       []string `json:"reasoning_levels"`
	DefaultEffort string   `json:"default_reasoning_effort"`
}

// convert returns the catalog's files, by name, from the root of Catwalk's module.
func convert(root fs.FS) (map[string]string, error) {
	var providers, models strings.Builder
	providers.WriteString(line("name", "base_url", "key_variable", "suggested"))
	models.WriteString(line("provider", "name", "input", "output", "cache_read", "cache_write", "window",
		"reply_limit", "vision", "reasons", "efforts", "default_effort"))
	for _, source := range sources {
		data, err := fs.ReadFile(root, "internal/providers/configs/"+source.file+".json")
		if err != nil {
			return nil, err
		}
		var p provider
		if err := json.Unmarshal(data, &p); err != nil {
			return nil, fmt.Errorf("%s.json: %w", source.file, err)
		}
		if !strings.HasPrefix(p.Endpoint, "https://") {
			p.Endpoint = ""
		}
		p.Suggested = cmp.Or(source.suggested, p.Suggested)
		providers.WriteString(line(source.name, p.Endpoint, strings.TrimPrefix(p.Key, "$"), p.Suggested))
		for _, m := range p.Models {
			prices := "\t\t\t"
			// Catwalk writes 0 for a price that it does not know.
			if m.Input > 0 && !source.subscription {
				prices = m.prices()
			}
			models.WriteString(line(source.name, m.ID, prices, strconv.Itoa(m.Window), strconv.Itoa(m.ReplyLimit),
				strconv.FormatBool(m.Vision), strconv.FormatBool(m.Reasons), strings.Join(m.Efforts, ","),
				m.DefaultEffort))
		}
	}
	licence, err := fs.ReadFile(root, "LICENSE")
	return map[string]string{
		"providers.tsv": providers.String(), "models.tsv": models.String(), "LICENSE": string(licence),
	}, err
}

// prices returns the cells for input, output, cache reads and cache writes. Catwalk means InCached for writes and
// OutCached for reads, but many entries have the price of reads in InCached. No read costs more than plain input, and
// no write less, which tells them apart.
func (m model) prices() string {
	read, write := m.Input, max(m.Input, m.InCached)
	for _, price := range []float64{m.InCached, m.OutCached} {
		if price > 0 {
			read = min(read, price)
		}
	}
	return fmt.Sprintf("%.6g\t%.6g\t%.6g\t%.6g", m.Input, m.Output, read, write)
}

func line(cells ...string) string { return strings.Join(cells, "\t") + "\n" }
