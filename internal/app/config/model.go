package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/model"
)

const (
	keyProvider, keyModel, keyBaseURL, keyAPIKey = "llm.provider", "llm.model", "llm.base_url", "llm.api_key"

	openAIURLVariable, azureURLVariable = "OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"

	// shortestKey tells keys from the placeholders of local servers, which would match harmless values.
	shortestKey = 8
)

// best returns the value of the highest rank that is not empty.
func best(values ...value) value {
	var top value
	for _, v := range values {
		v.text = strings.TrimSpace(v.text)
		if v.text != "" && v.rank > top.rank {
			top = v
		}
	}
	return top
}

func providerEnv(name string) value {
	return value{text: os.Getenv(name), source: name, rank: rankProviderVariable}
}

func sameURL(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") }

// resolveModel puts the choice in force. It prompts for trust only if the user has neither a key nor a server.
func (c *Config) resolveModel(env dotEnv, fileProvider string, in Input) error {
	s := sources{
		own: choice{
			provider: best(c.values[keyProvider]...), modelName: best(c.values[keyModel]...),
			url: best(c.values[keyBaseURL]...), key: best(c.values[keyAPIKey]...),
		},
		fileProvider: fileProvider, env: env,
		exported: gatherKeys(model.Presets(), providerEnv), extra: gatherKeys(model.ExtraPresets(), providerEnv),
		openAIURL: best(providerEnv(openAIURLVariable)), azureURL: best(providerEnv(azureURLVariable)),
	}
	s.own.provider.text = c.Provider
	chosen, ifTrusted := choose(s, env.trusted()), choose(s, true)
	trustHelps := !env.badURL && env.key.text != "" && ifTrusted.url.file == env.path
	hasOwn := len(s.exported) > 0 || best(s.own.provider, s.own.url, s.own.key, s.openAIURL).text != ""
	if in.NeedsModel && in.Confirm != nil && trustHelps && chosen.key.text == "" && !hasOwn {
		yes, err := in.Confirm(fmt.Sprintf("%s gives a key and the model server %s\n"+
			"Your tasks, and the code that the agent reads, would go there. Trust this file?",
			env.path, redactURL(env.url.text)))
		if err == nil && yes {
			chosen, err = ifTrusted, env.storeTrust()
		}
		if err != nil {
			return err
		}
	}

	c.Model, c.BaseURL, c.APIKey, c.KeyFile = chosen.modelName.text, chosen.url.text, chosen.key.text, chosen.key.file
	c.Provider, c.noModel = chosen.provider.text, cmp.Or(chosen.question, s.missingKey(chosen))
	c.rememberKeys(s, chosen)
	for key, v := range map[string]value{
		keyProvider: chosen.provider, keyModel: chosen.modelName, keyBaseURL: chosen.url, keyAPIKey: chosen.key,
	} {
		delete(c.values, key)
		if v.text != "" {
			c.values[key] = []value{v}
		}
	}
	c.showCatalog()
	if in.NeedsModel {
		c.explain(env, chosen, trustHelps, in.Workspace)
	}
	return nil
}

// explain says what is taken from a .env, and what is not.
func (c *Config) explain(env dotEnv, chosen choice, trustHelps bool, workspace string) {
	c.Warnings = append(c.Warnings, env.warnings...)
	if chosen.note != "" {
		c.Warnings = append(c.Warnings, chosen.note)
	}
	c.KeyWithheld = c.scrub(chosen.question)
	if chosen.key.text != "" && chosen.key.file == env.path {
		c.Warnings = append(c.Warnings, fmt.Sprintf("using the key in %s for %s", env.path, redactURL(c.BaseURL)))
	}
	command := "nestbox config trust"
	if workspace != "" {
		command += " -C " + workspace
	}
	var why string
	server := redactURL(env.url.text)
	switch {
	case env.badURL && env.key.text != "":
		why = fmt.Sprintf("the key in %s is not used, since the base URL beside it cannot be read; "+
			"correct that line", env.path)
	case env.url.text == "" || sameURL(env.url.text, c.BaseURL), chosen.key.text != "" && chosen.key == env.key:
		return
	case env.key.text == "":
		c.Warnings = append(c.Warnings,
			fmt.Sprintf("ignored %s: a base URL is used only with a key from the same file", env.url.source))
		return
	case trustHelps:
		why = fmt.Sprintf("the key and the base URL in %s are not used, since the file is not trusted; "+
			"if your tasks and code may go to %s, run `%s`", env.path, server, command)
	case max(chosen.url.rank, chosen.provider.rank) > rankTrustedDotEnv:
		why = fmt.Sprintf("the key in %s is not used, since it is for %s and %s names another server",
			env.path, server, chosen.url.source)
	case chosen.question != "":
		return
	default:
		why = fmt.Sprintf("the key and the base URL in %s are not used, since %s gives a key",
			env.path, chosen.key.source)
	}
	if c.noModel != "" && chosen.question == "" {
		c.KeyWithheld, c.noModel = why, "no API key: "+why
	} else {
		c.Warnings = append(c.Warnings, why)
	}
}

// keyChoices are for a user who has set up no model yet.
const keyChoices = `
  A provider:     export ANTHROPIC_API_KEY=... and give --model NAME
                  (or OPENAI_, GEMINI_, DEEPSEEK_, ZHIPU_, OPENROUTER_API_KEY)
  A local model:  nestbox --provider ollama --model NAME
  Another server: nestbox --base-url URL --model NAME
  No model:       nestbox demo`

// missingKey says what to set if the server is known to need a key and has none.
func (s sources) missingKey(c choice) string {
	p, _ := model.PresetByName(c.provider.text)
	at, _ := model.PresetByURL(c.url.text)
	if p.Extra {
		at, _ = model.ExtraPresetAt(c.url.text)
	}
	switch {
	case c.key.text != "" || len(at.KeyVariables) == 0:
		return ""
	case c.provider.source == "default":
		return "no API key: set NESTBOX_API_KEY or a provider's own variable, or use a server that needs none" +
			s.extraKeyAdvice() + keyChoices
	case len(p.KeyVariables) == 0:
		p = at
	}
	message := fmt.Sprintf("no API key for %s: set %s", p.Name, p.KeyVariables[0])
	if other := s.exported.only(); other.text != "" && !sameService(other.preset.Name, p.Name) {
		message += fmt.Sprintf(`. If %s holds that key, run: export %s="$%[1]s"`, other.variable, p.KeyVariables[0])
	}
	if at.Extra || c.provider.rank > rankDefault {
		return message
	}
	return message + s.extraKeyAdvice()
}

// rememberKeys notes the keys that are never shown, and those that stay out of containers: the one in force, or
// every candidate while the provider is undecided.
func (c *Config) rememberKeys(s sources, chosen choice) {
	c.keys = []string{s.own.key.text, s.env.key.text}
	for _, k := range slices.Concat(s.exported, s.env.keys) {
		c.keys = append(c.keys, k.text)
	}
	c.keys = slices.DeleteFunc(c.keys, func(key string) bool { return len(key) < shortestKey })
	if chosen.question != "" {
		c.keptOut = slices.Clone(c.keys)
	} else if len(c.APIKey) >= shortestKey {
		c.keptOut = []string{c.APIKey}
	}
	for _, k := range slices.Concat(s.extra, s.env.extra) {
		if len(k.text) >= shortestKey {
			c.keys = append(c.keys, k.text)
		}
	}
}

// CheckModel says what is missing for a model call.
func (c *Config) CheckModel() error {
	switch {
	case c.noModel != "":
		return errors.New(c.scrub(c.noModel))
	case c.Model == "":
		return errors.New(askForModel(c.Provider))
	}
	return nil
}

// checkKeyStaysOut refuses to pass the model's key into containers.
func (c *Config) checkKeyStaysOut() []error {
	var problems []error
	for i, entry := range slices.Concat(c.Env, c.Secrets) {
		flag := "--env"
		if i >= len(c.Env) {
			flag = "--secret"
		}
		name, value, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(c.keptOut, func(key string) bool { return strings.Contains(value, key) }) {
			problems = append(problems, fmt.Errorf("%s %s holds the model's key, which never enters a container; "+
				"use another key for commands", flag, name))
		}
	}
	return append(problems, c.checkKeyStaysOutOfServers()...)
}
