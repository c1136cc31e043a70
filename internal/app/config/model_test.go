package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const (
	openAIURL       = "https://api.openai.com/v1"
	theirURL, myURL = "https://theirs.example/v1", "https://mine.example/v1"
	keyOnly         = "OPENAI_API_KEY=theirs\nMODEL_NAME=their-model\n"
	urlOnly         = "OPENAI_BASE_URL=" + theirURL + "\n"
)

func TestWhichKeyGoesWhere(t *testing.T) {
	const myFile = "llm: {model: my-model, api_key: mine, base_url: " + myURL + "}"
	for name, tc := range map[string]struct {
		file, variables, dotEnv  string
		trusted                  bool
		url, key, model, warning string
	}{
		"own variable over the provider's": {
			variables: "NESTBOX_API_KEY=mine OPENAI_API_KEY=other",
			url:       openAIURL, key: "mine",
		},
		"provider's variable over the file": {
			file: "llm: {api_key: other}", variables: "OPENAI_API_KEY=mine",
			url: openAIURL, key: "mine",
		},
		"a file's server gets the file's key": {
			file: myFile, variables: "OPENAI_API_KEY=other",
			url: myURL, key: "mine", model: "my-model",
		},
		"fills gaps": {
			dotEnv: keyOnly,
			url:    openAIURL, key: "theirs", model: "their-model", warning: "using the key in",
		},
		"under variables": {
			dotEnv: keyOnly, variables: "OPENAI_API_KEY=mine NESTBOX_MODEL=m",
			url: openAIURL, key: "mine", model: "m",
		},
		"under the file": {
			dotEnv: keyOnly + urlOnly, file: myFile,
			url: myURL, key: "mine", model: "my-model", warning: "not trusted",
		},
		"URL without a key": {
			dotEnv: urlOnly, variables: "OPENAI_API_KEY=mine",
			url: openAIURL, key: "mine", warning: "only with a key",
		},
		"untrusted URL": {
			dotEnv: keyOnly + urlOnly,
			url:    openAIURL, model: "their-model", warning: "nestbox config trust",
		},
		"unreadable URL": {
			dotEnv: keyOnly + "OPENAI_API_BASE=$HOST/v1",
			url:    openAIURL, model: "their-model", warning: "cannot be read",
		},
		"key for another server": {
			dotEnv: keyOnly + urlOnly, trusted: true, variables: "NESTBOX_BASE_URL=" + myURL,
			url: myURL, model: "their-model", warning: "another server",
		},
		"the user names the same server": {
			dotEnv: keyOnly + urlOnly, variables: "NESTBOX_BASE_URL=" + theirURL,
			url: theirURL, key: "theirs", model: "their-model",
		},
		"trusted over the file": {
			dotEnv: keyOnly + urlOnly, trusted: true, file: myFile,
			url: theirURL, key: "theirs", model: "their-model",
		},
		"trusted gets no provider's key": {
			dotEnv: keyOnly + urlOnly, trusted: true, variables: "OPENAI_API_KEY=mine",
			url: theirURL, key: "theirs", model: "their-model",
		},
		"trusted gets no key of the user's": {
			dotEnv: keyOnly + urlOnly, trusted: true, variables: "NESTBOX_API_KEY=mine",
			url: openAIURL, key: "mine", model: "their-model", warning: "NESTBOX_API_KEY gives a key",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write(m.userFile, tc.file)
			m.write(".env", tc.dotEnv)
			m.setenv(tc.variables)
			if tc.trusted {
				_, err := Trust("", "")
				m.check(err)
			}
			c := m.load(Input{NeedsModel: true})
			if c.BaseURL != tc.url || c.APIKey != tc.key || c.Model != tc.model ||
				(c.KeyFile == m.work+"/.env") != (tc.key == "theirs") {
				t.Errorf("got %+v", c)
			}
			m.contains(fmt.Sprint(c.Warnings, c.CheckModel()), tc.warning)
			if c = m.load(Input{}); len(c.Warnings) != 0 {
				t.Errorf("with no need of a model, got the warnings %q", c.Warnings)
			}
		})
	}
}

func TestTrustIsConfirmedOnceAndLapses(t *testing.T) {
	m := newMachine(t)
	m.write(".env", keyOnly+urlOnly)
	expect := func(when string, answer, wantPrompt bool, wantURL string) {
		t.Helper()
		prompted := false
		confirm := func(string) (bool, error) { prompted = true; return answer, nil }
		c := m.load(Input{NeedsModel: true, Confirm: confirm})
		if prompted != wantPrompt || c.BaseURL != wantURL {
			t.Errorf("%s: prompted is %v, and the URL %s", when, prompted, c.BaseURL)
		}
	}
	expect("no", false, true, openAIURL)
	expect("yes", true, true, theirURL)
	m.write(".env", keyOnly+urlOnly+"OTHER=1\n")
	expect("another line", false, false, theirURL)
	m.write(".env", keyOnly+"OPENAI_BASE_URL="+myURL)
	expect("another URL", false, true, openAIURL)
	m.write(".env", "OPENAI_API_KEY=new\n"+urlOnly)
	expect("another key", true, true, theirURL)

	path, err := trustFile(m.work + "/.env")
	m.check(err)
	record, err := os.ReadFile(path)
	m.check(err)
	m.write(path, strings.Replace(string(record), `"v":1`, `"v":2`, 1))
	expect("an unknown version", true, true, theirURL)
	_, err = Untrust("")
	m.check(err)
	expect("untrusted", true, true, theirURL)

	m.write("copy/.env", "OPENAI_API_KEY=new\n"+urlOnly)
	t.Chdir("copy")
	expect("a copy", false, true, openAIURL)
	t.Setenv("OPENAI_API_KEY", "mine")
	expect("a user with a key", true, false, openAIURL)
}

func TestDotEnvAsPeopleSaveIt(t *testing.T) {
	m := newMachine(t)
	forms := asSaved("OPENAI_API_KEY=sk-a=b\nMODEL_NAME=ft:m:7b\n")
	forms["quotes"] = "export OPENAI_API_KEY = \"sk-a=b\" # mine\n\texport\tMODEL_NAME='ft:m:7b';\n"
	forms["the last wins"] = "OPENAI_API_KEY=old\nOPENAI_API_KEY=sk-a=b\t# new\n" +
		"#MODEL_NAME=old\nMODEL_NAME=ft:m:7b\nNESTBOX_MODEL=\n"
	forms["other programs"] = "# caf\xe9\n[section]\nsource x\nA=\"open\nOPENAI_API_KEY=\"sk-a=b\"\n" +
		"MODEL_NAME=ft:m:7b\nPEM='a\nMODEL_NAME=inside\n'\n=\n"
	for name, text := range forms {
		m.write(".env", text)
		if c := m.load(Input{NeedsModel: true}); c.APIKey != "sk-a=b" || c.Model != "ft:m:7b" || len(c.Warnings) != 1 {
			t.Errorf("%s gives %+v", name, c)
		}
	}
}

func TestDotEnvGivesNothingElse(t *testing.T) {
	m := newMachine(t)
	t.Setenv("TOKEN", "hush")
	for line, want := range map[string]string{
		"OPENAI_API_KEY=$TOKEN": "not expanded", `OPENAI_API_KEY="${TOKEN}"`: "not expanded",
		"OPENAI_API_KEY=“hush”": "curly", `OPENAI_API_KEY="hush`: "quote", "OPENAI_API_KEY: hush": "NAME=VALUE",
		"set OPENAI_API_KEY=hush": "NAME=VALUE", "NESTBOX_NETWORK=open": "gives only",
	} {
		m.write(".env", line)
		c := m.load(Input{NeedsModel: true})
		warnings := fmt.Sprint(c.Warnings)
		m.contains(warnings, ".env:1: ", want)
		if c.APIKey != "" || c.Network.Open || strings.Contains(strings.ToLower(warnings), "hush") {
			t.Errorf("%s gives %+v", line, c)
		}
	}
}
