package config

import "errors"

// In returns the settings of a further workspace: the user's own with what that project is granted, as both
// workspaces' files tighten them. They name no model, and their Warnings are only those about the further workspace.
func (c *Config) In(root string) (*Config, error) {
	next := &Config{File: c.File, KeyFile: c.KeyFile, keys: c.keys, from: c.from, values: map[string][]value{}}
	problems := next.settle(*c.from, root)
	if first := c.from.root; first != "" && first != root {
		warnings := next.Warnings
		next.tighten(first, c.from.settings)
		next.Warnings = warnings
	}
	next.tighten(root, c.from.settings)
	next.capAtTimeout()
	for i, warning := range next.Warnings {
		next.Warnings[i] = c.scrub(warning)
	}
	if err := errors.Join(problems...); err != nil {
		return next, errors.New(c.scrub(err.Error()))
	}
	return next, nil
}
