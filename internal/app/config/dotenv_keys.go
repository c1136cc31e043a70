package config

import (
	"slices"

	"github.com/nestbox/nestbox/internal/model"
)

// pairKey makes key the one that belongs to the file's URL, if NESTBOX_API_KEY does not say, and takes it out of keys.
func (e *dotEnv) pairKey() {
	if e.url.text == "" && !e.badURL {
		return
	}
	p, atPreset := model.PresetByURL(e.url.text)
	paired := firstKey(e.keys.of(p), e.keys.of(openAI()))
	if paired.text == "" && !atPreset {
		paired = e.keys.only()
	}
	if e.key.text == "" {
		e.key = paired.value
	}
	// A key in its provider's variable is good for that provider, whether or not the URL repeats it.
	if !atPreset || e.badURL || e.keys.of(p).text == "" {
		e.keys = slices.DeleteFunc(e.keys, func(k providerKey) bool { return k.variable == paired.variable })
	} else if p.Name != model.OpenAI {
		e.keys = slices.DeleteFunc(e.keys, func(k providerKey) bool { return k.preset.Name == model.OpenAI })
	}
}

// keysFor returns the file's keys that are not meant for another server than url. "" stands for one yet to be chosen.
func (e dotEnv) keysFor(url string) (generic value, ring keyring) {
	if !e.badURL && (e.url.text == "" || sameURL(e.url.text, url)) {
		generic = e.key
	}
	return generic, e.keys
}

func (e dotEnv) hasKey() bool { return e.key.text != "" || len(e.keys) > 0 }

func (e dotEnv) rankOfKeys() rank {
	if len(e.keys) == 0 {
		return rankNone
	}
	return e.keys[0].rank
}

func (e dotEnv) withRank(r rank) dotEnv {
	e.keys = slices.Clone(e.keys)
	values := []*value{&e.modelName, &e.url, &e.key}
	for i := range e.keys {
		values = append(values, &e.keys[i].value)
	}
	for _, v := range values {
		if v.text != "" {
			v.rank = r
		}
	}
	return e
}
