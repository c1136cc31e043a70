package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/model"
)

// choice is a model, its server and the key for that server.
type choice struct {
	provider, modelName, url, key value
	// question is set if the user must say more. There is then no key, and no server.
	question string
	// note says why a server that may need a key gets none.
	note string
}

// sources is all that a choice is made from.
type sources struct {
	// own is from flags, nestbox's variables and the user's file.
	own choice
	// fileProvider is what the user's file names, even if own overrides it.
	fileProvider string
	// The keys and URLs are from the providers' variables. extra holds the keys of the extra presets.
	exported, extra     keyring
	openAIURL, azureURL value
	env                 dotEnv
}

// choose is the one place that decides which key goes to which server.
func choose(s sources, trusted bool) choice {
	if trusted {
		s.env = s.env.withRank(rankTrustedDotEnv)
	}
	s.own = s.ownServer()
	s = s.withExtra()
	own, env := s.own, s.env
	c := choice{provider: own.provider, url: own.url, modelName: best(own.modelName, env.modelName)}

	// The URL of a .env is used together with its key, or not at all.
	ownRank := max(own.url.rank, own.provider.rank, own.key.rank)
	if trusted && env.url.text != "" && env.key.text != "" && ownRank < rankTrustedDotEnv {
		c.provider, c.url, c.key = presetAt(env.url), env.url, env.key
		return c
	}

	if c.url.text != "" {
		c.provider = cmp.Or(c.provider, presetAt(c.url))
	} else {
		if c.provider.text == "" {
			c.provider, c.question = s.infer(c.modelName)
			if c.question != "" {
				return c
			}
		}
		p, _ := model.PresetByName(c.provider.text)
		if p.Name == model.Azure {
			c.question = "no URL for azure: set " + azureURLVariable + " or --base-url to your resource's endpoint, " +
				"such as https://NAME.openai.azure.com"
			return c
		}
		// The variable's name decides the URL only if its key is the one that is sent.
		usual := firstKey(s.exported.of(p), env.keys.of(p))
		if usual.rank < own.key.rank {
			usual = providerKey{}
		}
		c.url = value{text: p.URLFor(usual.variable), source: c.provider.source, rank: rankDefault}
	}
	c.key, c.note = s.keyFor(c)
	return c
}

// ownServer returns own with only the provider, the URL and the key that belong together.
func (s sources) ownServer() choice {
	own := s.own
	// The file's URL and key are for the file's provider.
	if s.fileProvider != "" && !sameService(s.fileProvider, own.provider.text) {
		own.url, own.key = notFromFile(own.url), notFromFile(own.key)
	}
	// OPENAI_BASE_URL is often exported for other programs, and says nothing of another provider.
	if own.provider.text == "" || own.provider.text == model.OpenAI {
		own.url = best(own.url, s.openAIURL)
	}
	at := presetAt(own.url)
	if named, _ := model.PresetByName(own.provider.text); named.Extra && at.text == "" {
		extra, _ := model.ExtraPresetAt(own.url.text)
		at.text = extra.Name
	}
	if own.provider.text == "" || at.text == "" || at.text == own.provider.text {
		return own
	}
	if own.provider.rank == own.url.rank || min(own.provider.rank, own.url.rank) > rankFile {
		return own
	}
	// One of the two is the file's, and the other overrides it.
	if !sameService(at.text, own.provider.text) {
		own.key = notFromFile(own.key)
	}
	own.provider, own.url = notFromFile(own.provider), notFromFile(own.url)
	return own
}

func notFromFile(v value) value {
	if v.rank == rankFile {
		return value{}
	}
	return v
}

// sameService reports whether two presets take the same keys.
func sameService(a, b string) bool {
	p, _ := model.PresetByName(a)
	q, _ := model.PresetByName(b)
	return slices.Equal(p.KeyVariables, q.KeyVariables)
}

// presetAt returns the name of the preset at a URL, or the zero value.
func presetAt(url value) value {
	p, ok := model.PresetByURL(url.text)
	if !ok {
		return value{}
	}
	url.text = p.Name
	return url
}

// infer finds the provider from the keys, where the user has named no server. The keys of a .env count only where
// the user's do not, and only the user's own model picks among the user's keys.
func (s sources) infer(modelName value) (name value, question string) {
	generic, ring := s.env.keysFor("")
	switch {
	case s.own.key.rank > max(generic.rank, s.env.rankOfKeys()):
		return forAnyKey(s.own.key, s.own.modelName, modelName)
	case len(s.exported) > 0:
		return fromKeys(s.exported, s.own.modelName, modelName)
	case generic.text != "":
		return forAnyKey(generic, modelName, modelName)
	case len(ring) > 0:
		return fromKeys(ring, modelName, modelName)
	}
	// With no key nothing is sent, and the name only makes the message exact. A key that waits for the trust in its
	// URL must not find a server in this way.
	if p, ok := model.PresetByModel(modelName.text); ok && s.env.key.text == "" {
		if len(p.KeyVariables) == 0 {
			return value{}, fmt.Sprintf("the model %q (%s) looks like %s's: give --provider %[3]s, or --base-url",
				modelName.text, modelName.source, p.Name)
		}
		return value{text: p.Name, source: modelName.source}, ""
	}
	return value{text: model.OpenAI, source: "default"}, ""
}

// forAnyKey finds the provider for a key whose name does not say whose it is. picker is the model that may choose.
func forAnyKey(key, picker, modelName value) (name value, question string) {
	name = value{text: model.OpenAI, source: "default"}
	if p, ok := model.PresetByModel(picker.text); ok && !p.ServesOthers {
		name = value{text: p.Name, source: picker.source}
	}
	if p, ok := model.PresetByModel(modelName.text); ok && p.Name != name.text {
		return value{}, fmt.Sprintf("the model %q (%s) looks like %s's, but nothing says whose key %s gives: "+
			"give --provider %[3]s, another --provider, or --base-url",
			modelName.text, modelName.source, p.Name, key.source)
	}
	return name, ""
}

// fromKeys finds the provider among those that have a key. picker is the model that may choose.
func fromKeys(ring keyring, picker, modelName value) (name value, question string) {
	picked, _ := model.PresetByModel(picker.text)
	key := ring.of(picked)
	if len(ring) == 1 {
		key = ring[0]
	}
	maker, known := model.PresetByModel(modelName.text)
	switch {
	case key.text == "" && modelName != picker:
		return value{}, fmt.Sprintf("several keys are set (%s), and the model in %s does not choose among them: "+
			"give --provider", ring.variables(), modelName.file)
	case key.text == "" && modelName.text == "":
		return value{}, fmt.Sprintf("several keys are set (%s), and %s",
			ring.variables(), askForModel(ring.providers()...))
	case key.text == "":
		return value{}, fmt.Sprintf("several keys are set (%s), and the model's name chooses none of them: "+
			"give --provider", ring.variables())
	case known && maker.Name != key.preset.Name && !key.preset.ServesOthers:
		question = fmt.Sprintf("the model %q (%s) looks like %s's, but the key is in %s: give --provider %[3]s",
			modelName.text, modelName.source, maker.Name, key.location())
		if len(maker.KeyVariables) > 0 {
			question += " with its key in " + maker.KeyVariables[0]
		}
		return value{}, fmt.Sprintf("%s, or --provider %s", question, key.preset.Name)
	}
	return value{text: key.preset.Name, source: key.source}, ""
}

// keyFor returns the key for the server of c, or else a note if it withholds one.
func (s sources) keyFor(c choice) (key value, note string) {
	// A provider's variable is often exported for other programs. It yields to a key written beside the URL.
	if c.url.file != "" && c.url.file == s.own.key.file {
		return s.own.key, ""
	}
	p, _ := model.PresetByName(c.provider.text)
	_, atPreset := model.PresetByURL(c.url.text)
	// Only a server that is no preset's, and that the user gave to nestbox, may have any provider's key.
	open := !atPreset && c.url != s.openAIURL && p.Name != model.Ollama

	generic, ring := s.env.keysFor(c.url.text)
	exported, inEnv := s.exported.of(p), ring.of(p)
	if c.url == s.openAIURL {
		// The two are a pair, whoever runs that server.
		exported, inEnv = firstKey(exported, s.exported.of(openAI())), firstKey(inEnv, ring.of(openAI()))
	}
	if open && exported.text == "" && inEnv.text == "" {
		if len(s.exported) > 1 && s.own.key.text == "" && (s.env.url.text == "" || generic.text == "") {
			return value{}, ambiguousKeyNote(s.exported, c.url)
		}
		if only := s.exported.only(); s.own.key.text == "" || only.preset.Name == model.OpenAI {
			exported = only
		}
		inEnv = ring.only()
	}
	key = best(s.own.key, exported.value, generic, inEnv.value)
	if key.text == "" && open && len(ring) > 1 {
		note = ambiguousKeyNote(ring, c.url)
	}
	return key, note
}

func firstKey(keys ...providerKey) providerKey {
	return keys[max(0, slices.IndexFunc(keys, func(k providerKey) bool { return k.text != "" }))]
}

func ambiguousKeyNote(ring keyring, url value) string {
	return fmt.Sprintf("no key is sent to %s, since several are set (%s); "+
		"if it needs one, give --provider or set NESTBOX_API_KEY", redactURL(url.text), ring.variables())
}
