package config

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/model"
)

// These tests only load settings. None calls a server.

func TestOneKeyIsEnough(t *testing.T) {
	for variable, want := range map[string]string{
		"OPENAI_API_KEY":     "openai https://api.openai.com/v1",
		"DEEPSEEK_API_KEY":   "deepseek https://api.deepseek.com",
		"ZHIPUAI_API_KEY":    "zhipu https://open.bigmodel.cn/api/paas/v4",
		"ZHIPU_API_KEY":      "zhipu https://open.bigmodel.cn/api/paas/v4",
		"ZAI_API_KEY":        "zhipu https://api.z.ai/api/paas/v4",
		"ANTHROPIC_API_KEY":  "anthropic https://api.anthropic.com/v1",
		"GEMINI_API_KEY":     "gemini https://generativelanguage.googleapis.com/v1beta/openai",
		"OPENROUTER_API_KEY": "openrouter https://openrouter.ai/api/v1",
	} {
		t.Run(variable, func(t *testing.T) {
			m := newMachine(t)
			m.write(".env", variable+"=theirs")
			for _, key := range []string{"theirs", "mine"} {
				c := m.load(Input{Flags: Flags{"model": {"m"}}})
				m.check(c.CheckModel())
				if c.Provider+" "+c.BaseURL != want || c.APIKey != key {
					t.Errorf("got %s at %s with %q", c.Provider, c.BaseURL, c.APIKey)
				}
				t.Setenv(variable, "mine")
			}
		})
	}
}

func TestWhichProvider(t *testing.T) {
	const (
		two        = "OPENAI_API_KEY=o DEEPSEEK_API_KEY=d"
		deepSeekV1 = "https://api.deepseek.com/v1"
		groqURL    = "https://api.groq.com/openai/v1"
		fileKey    = "llm: {provider: deepseek, api_key: f}"
	)
	for name, tc := range map[string]struct {
		flags, variables, file, dotEnv string
		trusted                        bool
		// An empty url is the provider's. warning is in the warnings, and fails in CheckModel's error.
		provider, url, key, warning, fails string
	}{
		"ollama needs no key": {flags: "provider=Ollama model=gpt-oss", variables: two, provider: "ollama"},
		"ollama elsewhere": {
			flags: "provider=ollama model=m base-url=" + myURL, variables: "OPENAI_API_KEY=o",
			provider: "ollama", url: myURL,
		},
		"ollama is not guessed": {flags: "model=qwen3:8b", fails: "--provider ollama"},
		"the coding plan": {
			flags: "provider=zhipu-coding model=glm-5", variables: "ZHIPU_API_KEY=z",
			provider: "zhipu-coding", key: "z",
		},
		"openrouter serves all": {
			flags: "model=glm-5", variables: "OPENROUTER_API_KEY=r",
			provider: "openrouter", key: "r",
		},
		"the name chooses": {flags: "model=deepseek-chat", variables: two, provider: "deepseek", key: "d"},
		"a slash chooses": {
			flags: "model=openai/gpt-5", variables: two + " OPENROUTER_API_KEY=r",
			provider: "openrouter", key: "r",
		},
		"the name chooses none": {flags: "model=m", variables: two, fails: "OPENAI_API_KEY, DEEPSEEK_API_KEY"},
		"name against variable": {
			flags: "model=GLM-5", variables: "ANTHROPIC_API_KEY=a",
			fails: "--provider zhipu with its key in ZHIPUAI_API_KEY, or --provider anthropic",
		},
		"no key is borrowed": {
			flags: "model=glm-5 provider=zhipu", variables: "ANTHROPIC_API_KEY=a",
			provider: "zhipu", fails: `export ZHIPUAI_API_KEY="$ANTHROPIC_API_KEY"`,
		},
		"the variable was right": {
			flags: "model=glm-5 provider=anthropic", variables: "ANTHROPIC_API_KEY=a",
			provider: "anthropic", key: "a",
		},
		"a missing key": {
			flags:    "model=claude-x",
			provider: "anthropic", fails: "no API key for anthropic: set ANTHROPIC_API_KEY",
		},
		"any key, a known name": {
			flags: "model=gemini-3", variables: two + " NESTBOX_API_KEY=n",
			provider: "gemini", key: "n",
		},
		"any key, a host's name": {flags: "model=a/b", variables: "NESTBOX_API_KEY=n", fails: "--provider openrouter"},

		"an extra key changes no choice": {
			flags: "model=grok-4.5", variables: "OPENROUTER_API_KEY=r XAI_API_KEY=x HF_TOKEN=h",
			dotEnv: "GROQ_API_KEY=e", provider: "openrouter", key: "r",
		},
		"an extra key stays with its provider": {
			flags: "model=m base-url=" + myURL, variables: "HF_TOKEN=h", url: myURL,
		},
		"an extra preset by name": {
			flags: "model=m provider=groq", variables: two + " GROQ_API_KEY=g", provider: "groq", key: "g",
		},
		"an extra preset borrows no key": {
			flags: "model=m provider=groq", variables: "OPENAI_API_KEY=o", provider: "groq", fails: "set GROQ_API_KEY",
		},
		"an extra preset by its model": {
			dotEnv: "HF_TOKEN=h\nXAI_API_KEY=x\nMODEL_NAME=grok-4.5", provider: "xai", key: "x",
		},
		"an extra key and another's model": {
			flags: "model=gpt-5.5", variables: "GROQ_API_KEY=g", provider: "openai", fails: "give --provider groq",
		},
		"an extra preset's URL with any key": {
			flags: "model=m base-url=" + groqURL, variables: "OPENAI_API_KEY=o", url: groqURL, key: "o",
		},
		"an extra preset's URL with its key": {
			flags: "model=m base-url=" + groqURL, variables: two + " GROQ_API_KEY=g", url: groqURL, key: "g",
		},
		"an extra preset over the file's URL": {
			flags: "model=m provider=xai", variables: "XAI_API_KEY=x", file: "llm: {base_url: " + groqURL + "}",
			provider: "xai", key: "x",
		},
		"azure": {
			flags: "model=m provider=azure", variables: "AZURE_OPENAI_API_KEY=z AZURE_OPENAI_ENDPOINT=" + myURL,
			provider: "azure", url: myURL, key: "z",
		},
		"azure needs a URL": {
			flags: "model=m provider=azure", variables: "AZURE_OPENAI_API_KEY=z",
			provider: "azure", fails: "AZURE_OPENAI_ENDPOINT",
		},
		"a key and no model": {
			variables: "ANTHROPIC_API_KEY=a", provider: "anthropic", key: "a",
			fails: "For anthropic, try --model claude-",
		},
		"two keys and no model": {variables: two, fails: "For deepseek, try --model deepseek-"},

		"a URL and one key": {
			flags: "model=glm-5 base-url=" + myURL, variables: "ANTHROPIC_API_KEY=a",
			url: myURL, key: "a",
		},
		"a URL and several": {
			flags: "model=gpt-5 base-url=" + myURL, variables: two, dotEnv: "NESTBOX_API_KEY=e",
			url: myURL, warning: "no key is sent",
		},
		"a URL and a provider": {
			flags: "model=m provider=deepseek base-url=" + myURL, variables: two,
			provider: "deepseek", url: myURL, key: "d",
		},
		"a preset's URL": {
			flags: "model=m base-url=" + deepSeekV1, variables: two,
			provider: "deepseek", url: deepSeekV1, key: "d",
		},
		"a preset's URL, another key": {
			flags: "model=m base-url=" + deepSeekV1, variables: "OPENAI_API_KEY=o",
			provider: "deepseek", url: deepSeekV1, fails: "DEEPSEEK_API_KEY",
		},
		"unless the user says so": {
			flags: "model=m provider=openai base-url=" + deepSeekV1, variables: two,
			provider: "openai", url: deepSeekV1, key: "o",
		},
		"OpenAI's pair": {
			flags: "model=m", variables: two + " OPENAI_BASE_URL=" + myURL,
			url: myURL, key: "o",
		},
		"OpenAI's pair at a preset": {
			flags: "model=m", variables: "OPENAI_API_KEY=o OPENAI_BASE_URL=" + deepSeekV1,
			provider: "deepseek", url: deepSeekV1, key: "o",
		},
		"OpenAI's URL alone": {
			flags: "model=m", variables: "GEMINI_API_KEY=g OPENAI_BASE_URL=" + myURL,
			url: myURL,
		},
		"OpenAI's URL is passed over": {
			flags: "model=m provider=deepseek", variables: two + " OPENAI_BASE_URL=" + myURL,
			provider: "deepseek", key: "d",
		},

		"the file's provider": {
			flags: "model=m", file: fileKey, variables: "OPENAI_API_KEY=o",
			provider: "deepseek", key: "f",
		},
		"over the file's provider": {
			flags: "model=m provider=gemini", file: fileKey,
			provider: "gemini", fails: "GEMINI_API_KEY",
		},
		"a URL over it": {
			flags: "model=m base-url=" + openAIURL, file: fileKey,
			provider: "openai", fails: "OPENAI_API_KEY",
		},
		"over the file's URL": {
			flags: "model=m provider=gemini", file: "llm: {api_key: f, base_url: " + deepSeekV1 + "}",
			provider: "gemini", fails: "GEMINI_API_KEY",
		},

		".env picks no key of the user's": {
			variables: two, dotEnv: "MODEL_NAME=deepseek-chat",
			fails: ".env does not choose",
		},
		"nor when it is trusted": {
			variables: two, dotEnv: "MODEL_NAME=deepseek-chat\nDEEPSEEK_API_KEY=e", trusted: true,
			fails: ".env does not choose",
		},
		".env moves no key": {
			variables: "NESTBOX_API_KEY=n", dotEnv: "MODEL_NAME=deepseek-chat",
			fails: "--provider deepseek",
		},
		".env moves no key to Z.ai": {
			flags: "model=glm-5", variables: "NESTBOX_API_KEY=n", dotEnv: "ZAI_API_KEY=e",
			provider: "zhipu", key: "n",
		},
		".env's keys rank below": {
			flags: "model=deepseek-chat", variables: "OPENAI_API_KEY=o", dotEnv: "DEEPSEEK_API_KEY=e",
			fails: "--provider deepseek",
		},
		"below the file too": {
			flags: "model=m", file: "llm: {api_key: f}", dotEnv: "DEEPSEEK_API_KEY=e",
			provider: "openai", key: "f",
		},
		"until the user names it": {
			flags: "model=m provider=deepseek", variables: "OPENAI_API_KEY=o", dotEnv: "DEEPSEEK_API_KEY=e",
			provider: "deepseek", key: "e", warning: "using the key in",
		},
		".env picks among its own": {
			dotEnv:   "OPENAI_API_KEY=o\nGEMINI_API_KEY=g\nMODEL_NAME=gemini-3",
			provider: "gemini", key: "g",
		},
		".env names no provider": {
			flags: "model=gpt-5", variables: two, dotEnv: "NESTBOX_PROVIDER=deepseek",
			provider: "openai", key: "o", warning: "gives only",
		},
		".env's URL keeps its key": {
			flags: "model=claude-x", dotEnv: urlOnly + "ANTHROPIC_API_KEY=e",
			provider: "openai", fails: "config trust",
		},
		".env repeats OpenAI's URL": {
			flags: "model=gpt-5", dotEnv: "NESTBOX_API_KEY=e\nOPENAI_BASE_URL=" + openAIURL,
			provider: "openai", key: "e",
		},
		".env's trusted URL": {
			flags: "model=m", dotEnv: "OPENAI_API_KEY=e\nOPENAI_BASE_URL=" + deepSeekV1, trusted: true,
			provider: "deepseek", url: deepSeekV1, key: "e",
		},
		"a provider over that URL": {
			flags: "provider=openai", dotEnv: keyOnly + urlOnly, trusted: true,
			provider: "openai", fails: "--provider names another server",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write(m.userFile, tc.file)
			m.write(".env", tc.dotEnv)
			m.setenv(tc.variables)
			flags := Flags{}
			for entry := range strings.FieldsSeq(tc.flags) {
				name, value, _ := strings.Cut(entry, "=")
				flags[name] = []string{value}
			}
			if tc.trusted {
				_, err := Trust("", "")
				m.check(err)
			}
			c := m.load(Input{Flags: flags, NeedsModel: true})
			preset, _ := model.PresetByName(tc.provider)
			err := c.CheckModel()
			if c.Provider != tc.provider || c.BaseURL != cmp.Or(tc.url, preset.BaseURL) || c.APIKey != tc.key ||
				(err != nil) != (tc.fails != "") {
				t.Errorf("got %q at %q with %q, and %v", c.Provider, c.BaseURL, c.APIKey, err)
			}
			m.contains(fmt.Sprint(c.Warnings), tc.warning)
			m.contains(fmt.Sprint(err), tc.fails)
		})
	}
}

func TestTrustCoversTheKeysVariable(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, "llm: {api_key: mine}")
	m.write(".env", "GEMINI_API_KEY=theirs")
	_, err := Trust("", "")
	m.check(err)
	for variable, want := range map[string]string{"GEMINI_API_KEY": "theirs", "DEEPSEEK_API_KEY": "mine"} {
		m.write(".env", variable+"=theirs")
		if c := m.load(Input{}); c.APIKey != want {
			t.Errorf("with %s, the key is %q", variable, c.APIKey)
		}
	}
}

func TestOnlyAKeyThatIsNotInForceMayEnter(t *testing.T) {
	newMachine(t)
	t.Setenv("OPENAI_API_KEY", "sk-openai-1")
	t.Setenv("GEMINI_API_KEY", "sk-gemini-1")
	for model, refused := range map[string]bool{"gemini-3": true, "gpt-5": false, "undecided": true} {
		_, err := Load(Input{Flags: Flags{"model": {model}, "secret": {"GEMINI_API_KEY"}}})
		if (err != nil) != refused {
			t.Errorf("with %s: got %v", model, err)
		}
	}
}
