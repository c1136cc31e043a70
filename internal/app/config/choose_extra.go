package config

import (
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/catalog"
)

// withExtra brings in the key of the extra preset that the user has asked for: by its name, by its URL, or by one of
// its models when there is no other key. That key then replaces those of the usual presets. The keys of the other extra
// presets take no part in a choice.
func (s sources) withExtra() sources {
	p, _ := model.PresetByName(s.own.provider.text)
	switch {
	case p.Extra:
	case p.Name != "":
		return s
	case s.own.url.text != "":
		p, _ = model.ExtraPresetAt(s.own.url.text)
		if s.own.url == s.openAIURL || firstKey(s.extra.of(p), s.env.extra.of(p)).text == "" {
			return s
		}
	default:
		keys := slices.Concat(s.extra.serving(s.own.modelName),
			s.env.extra.serving(best(s.own.modelName, s.env.modelName)))
		if len(keys) == 0 || s.own.key.text != "" || len(s.exported) > 0 || s.env.hasKey() {
			return s
		}
		p, s.own.provider = keys[0].preset, value{text: keys[0].preset.Name, source: keys[0].source}
	}
	s.exported, s.env.keys = s.extra.keeping(p), s.env.extra.keeping(p)
	if p.Name == model.Azure && s.own.url.text == "" {
		s.own.url = s.azureURL
	}
	return s
}

// serving returns the keys of the providers that have that model at a known URL.
func (r keyring) serving(modelName value) keyring {
	return slices.DeleteFunc(slices.Clone(r), func(k providerKey) bool {
		return k.preset.BaseURL == "" || !catalog.Lookup(k.preset.Name, modelName.text).Known
	})
}

func (r keyring) keeping(p model.Preset) keyring {
	return slices.DeleteFunc(slices.Clone(r), func(k providerKey) bool { return k.preset.Name != p.Name })
}

// extraKeyAdvice follows the message that there is no key, if an extra preset has one.
func (s sources) extraKeyAdvice() string {
	for _, k := range slices.Concat(s.extra, s.env.extra) {
		return fmt.Sprintf(". To use %s, give --provider %s", k.location(), k.preset.Name)
	}
	return ""
}
