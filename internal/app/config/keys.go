package config

import (
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/model"
)

// providerKey is a key in a provider's usual variable.
type providerKey struct {
	value
	variable string
	preset   model.Preset
}

// keyring holds at most one key of each provider.
type keyring []providerKey

// gatherKeys takes the first variable of each provider for which lookup has a value.
func gatherKeys(presets []model.Preset, lookup func(variable string) value) keyring {
	var ring keyring
	for _, p := range presets {
		for _, name := range p.KeyVariables {
			if v := best(lookup(name)); v.text != "" && ring.of(p).text == "" {
				ring = append(ring, providerKey{value: v, variable: name, preset: p})
			}
		}
	}
	return ring
}

func keyVariables() []string {
	var names []string
	for _, p := range slices.Concat(model.Presets(), model.ExtraPresets()) {
		names = append(names, p.KeyVariables...)
	}
	return names
}

// of returns a provider's key, or the zero value.
func (r keyring) of(p model.Preset) providerKey {
	for _, k := range r {
		if slices.Contains(p.KeyVariables, k.variable) {
			return k
		}
	}
	return providerKey{}
}

// only returns the key if there is just one, or the zero value.
func (r keyring) only() providerKey {
	if len(r) != 1 {
		return providerKey{}
	}
	return r[0]
}

// variables lists where the keys are, for a message.
func (r keyring) variables() string {
	var names []string
	for _, k := range r {
		names = append(names, k.location())
	}
	return strings.Join(names, ", ")
}

func (r keyring) providers() []string {
	var names []string
	for _, k := range r {
		names = append(names, k.preset.Name)
	}
	return names
}

func (k providerKey) location() string {
	if k.file == "" {
		return k.variable
	}
	return k.variable + " in " + k.file
}

func openAI() model.Preset {
	p, _ := model.PresetByName(model.OpenAI)
	return p
}
