package model

import "testing"

func TestPresetByURL(t *testing.T) {
	for url, want := range map[string]string{
		"https://API.openai.com:443/v1/": OpenAI, "https://api.deepseek.com/v1": DeepSeek,
		"http://127.0.0.1:11434/v1":            Ollama,
		"https://api.z.ai/api/coding/paas/v4/": ZhipuCoding, "https://open.bigmodel.cn/other": Zhipu,
		"https://api.openai.com.example/v1": "", "https://api.openai.com@a.example/v1": "",
		"http://localhost:8000/v1": "", "": "",
	} {
		if p, ok := PresetByURL(url); p.Name != want || ok != (want != "") {
			t.Errorf("%q gives %q, want %q", url, p.Name, want)
		}
	}
}

func TestPresetByModel(t *testing.T) {
	for model, want := range map[string]string{
		"gpt-5.1": OpenAI, "o3": OpenAI, "ft:gpt-4o:me": OpenAI, "GLM-4.6": Zhipu, "claude-opus-4-6": Anthropic,
		"models/gemini-2.5-pro": Gemini, "deepseek-chat": DeepSeek,
		"deepseek/deepseek-r1:free": OpenRouter, "deepseek-r1:8b": Ollama,
		"qwen3": "", "": "",
	} {
		if p, _ := PresetByModel(model); p.Name != want {
			t.Errorf("%q gives %q, want %q", model, p.Name, want)
		}
	}
}
