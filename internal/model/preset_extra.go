package model

import (
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/model/catalog"
)

// ExtraPresets returns the catalog's providers that Presets lacks. Their variables, such as HF_TOKEN, are often set
// for other programs, and their URLs work without a preset. So PresetByName finds them, but no PresetBy that guesses.
func ExtraPresets() []Preset {
	usual := Presets()
	var extra []Preset
	for _, listed := range catalog.Providers() {
		if slices.ContainsFunc(usual, func(p Preset) bool { return p.Name == listed.Name }) {
			continue
		}
		p := Preset{Name: listed.Name, BaseURL: listed.BaseURL, KeyVariables: []string{listed.KeyVariable}, Extra: true}
		switch p.Name {
		case xAI:
			p.ReportsCost = true
		case alibaba:
			p.KeyVariables = []string{"DASHSCOPE_API_KEY", listed.KeyVariable}
		}
		extra = append(extra, p)
	}
	return extra
}

// ExtraPresetAt returns the extra preset at a URL's host.
func ExtraPresetAt(baseURL string) (Preset, bool) {
	host, _ := hostAndPath(baseURL)
	// Each Azure resource has a host of its own.
	switch _, domain, _ := strings.Cut(host, "."); domain {
	case "openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com":
		return PresetByName(Azure)
	}
	return findPreset(ExtraPresets(), func(p Preset) bool {
		own, _ := hostAndPath(p.BaseURL)
		return own != "" && own == host
	})
}

// azureBaseURL completes a resource's endpoint, as Azure's portal shows it, to the base URL of its API.
func azureBaseURL(endpoint string) string {
	if host, path := hostAndPath(endpoint); host != "" && (path == "" || path == "/openai") {
		return strings.TrimSuffix(endpoint, path) + "/openai/v1"
	}
	return endpoint
}
