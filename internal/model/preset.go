package model

import (
	"net/url"
	"slices"
	"strings"
)

// The presets' names.
const (
	OpenAI      = "openai"
	DeepSeek    = "deepseek"
	Zhipu       = "zhipu"
	ZhipuCoding = "zhipu-coding"
	Anthropic   = "anthropic"
	Gemini      = "gemini"
	OpenRouter  = "openrouter"
	Ollama      = "ollama"
	Azure       = "azure"
	alibaba     = "alibaba"
	xAI         = "xai"
)

// Zhipu serves the same paths outside China, as Z.ai.
const zhipuHost, zaiHost, zaiVariable = "open.bigmodel.cn", "api.z.ai", "ZAI_API_KEY"

// Preset is a provider's OpenAI-compatible server.
type Preset struct {
	Name, BaseURL string
	// KeyVariables are the environment variables that usually hold its key. The first that is set wins. A server
	// that needs no key has none.
	KeyVariables []string
	// ReportsCost is set if each reply says what it cost.
	ReportsCost bool
	// ServesOthers is set if it serves other makers' models, so that any model name is plausible.
	ServesOthers bool
	// Extra is set for one of ExtraPresets. Azure's has no BaseURL.
	Extra bool

	// otherHosts are further names of the service, as in url.URL.Host.
	otherHosts []string
	// families are the first words of the names of the models that it makes.
	families []string
}

// Presets returns those that a key, a URL or a model's name can imply. Of two that share a host or a key variable, the
// general one is first. It is a function so that the guest does not pay for it at its start.
func Presets() []Preset {
	zhipuKeys, zhipuAbroad := []string{"ZHIPUAI_API_KEY", "ZHIPU_API_KEY", zaiVariable}, []string{zaiHost}
	return []Preset{
		{
			Name: OpenAI, BaseURL: "https://api.openai.com/v1",
			KeyVariables: []string{"OPENAI_API_KEY"}, families: []string{"gpt", "chatgpt", "codex", "o1", "o3", "o4"},
		},
		{
			Name: DeepSeek, BaseURL: "https://api.deepseek.com",
			KeyVariables: []string{"DEEPSEEK_API_KEY"}, families: []string{"deepseek"},
		},
		{
			Name: Zhipu, BaseURL: "https://open.bigmodel.cn/api/paas/v4",
			KeyVariables: zhipuKeys, otherHosts: zhipuAbroad, families: []string{"glm"},
		},
		{
			Name: ZhipuCoding, BaseURL: "https://open.bigmodel.cn/api/coding/paas/v4",
			KeyVariables: zhipuKeys, otherHosts: zhipuAbroad,
		},
		{
			Name: Anthropic, BaseURL: "https://api.anthropic.com/v1",
			KeyVariables: []string{"ANTHROPIC_API_KEY"}, families: []string{"claude"},
		},
		{
			Name: Gemini, BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai",
			KeyVariables: []string{"GEMINI_API_KEY"}, families: []string{"gemini"},
		},
		{
			Name: OpenRouter, BaseURL: "https://openrouter.ai/api/v1",
			KeyVariables: []string{"OPENROUTER_API_KEY"}, ReportsCost: true, ServesOthers: true,
		},
		{
			Name: Ollama, BaseURL: "http://localhost:11434/v1",
			ServesOthers: true, otherHosts: []string{"127.0.0.1:11434", "[::1]:11434"},
		},
	}
}

// URLFor returns the base URL for a key from one of KeyVariables.
func (p Preset) URLFor(variable string) string {
	if variable == zaiVariable {
		return strings.Replace(p.BaseURL, zhipuHost, zaiHost, 1)
	}
	return p.BaseURL
}

func findPreset(among []Preset, matches func(Preset) bool) (Preset, bool) {
	for _, p := range among {
		if matches(p) {
			return p, true
		}
	}
	return Preset{}, false
}

// PresetByName returns the preset of a name, in any case.
func PresetByName(name string) (Preset, bool) {
	all := append(Presets(), ExtraPresets()...)
	return findPreset(all, func(p Preset) bool { return strings.EqualFold(p.Name, name) })
}

// PresetByURL returns the preset at a URL's host. The path only tells apart presets that share the host.
func PresetByURL(baseURL string) (Preset, bool) {
	host, path := hostAndPath(baseURL)
	atHost := func(p Preset) bool {
		own, _ := hostAndPath(p.BaseURL)
		return host == own || slices.Contains(p.otherHosts, host)
	}
	atPath := func(p Preset) bool {
		_, own := hostAndPath(p.BaseURL)
		return atHost(p) && path == own
	}
	if p, ok := findPreset(Presets(), atPath); ok {
		return p, true
	}
	return findPreset(Presets(), atHost)
}

func hostAndPath(baseURL string) (host, path string) {
	u, err := url.Parse(strings.TrimSpace(baseURL))
	if err != nil {
		return "", ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(u.Host), ":443"), "."), strings.TrimRight(u.Path, "/")
}

// PresetByModel returns the preset that a model's name suggests: OpenRouter for MAKER/MODEL, Ollama for MODEL:TAG,
// and otherwise its maker.
func PresetByModel(model string) (Preset, bool) {
	// Gemini lists its models as models/NAME, and OpenAI names a tuned one ft:NAME:OWNER.
	model, tuned := strings.CutPrefix(strings.TrimPrefix(strings.ToLower(model), "models/"), "ft:")
	switch {
	case tuned:
		return PresetByName(OpenAI)
	case strings.Contains(model, "/"):
		return PresetByName(OpenRouter)
	case strings.Contains(model, ":"):
		return PresetByName(Ollama)
	}
	family, _, _ := strings.Cut(model, "-")
	return findPreset(Presets(), func(p Preset) bool { return slices.Contains(p.families, family) })
}
