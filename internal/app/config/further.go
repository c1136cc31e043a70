package config

import (
	"maps"
	"slices"
)

// TightenedBy returns the settings as the nestbox.yaml of a further workspace tightens them. Its Warnings are only
// those about that file.
func (c *Config) TightenedBy(root string) *Config {
	next := *c
	next.Warnings, next.values = nil, maps.Clone(c.values)
	for key, values := range next.values {
		next.values[key] = slices.Clip(values)
	}
	next.Permissions = c.Clone()
	next.tighten(root, Settings())
	next.capAtTimeout()
	for i, warning := range next.Warnings {
		next.Warnings[i] = c.scrub(warning)
	}
	return &next
}
