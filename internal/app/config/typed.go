package config

// Typed returns the settings that the flags alone give, with all others zero. A profile that a flag names counts too,
// and so does what --trust grants.
func (c *Config) Typed() *Config {
	typed := &Config{values: map[string][]value{}}
	named := len(c.from.in.Flags["profile"]) > 0
	for _, s := range Settings() {
		for _, v := range c.values[s.Key] {
			byFlag := v.rank == rankFlag || named && v.rank == rankProfile || c.from.in.Trust && v.rank == rankProject
			// The value is in force, so it is valid.
			if byFlag && s.field.set(typed, v.text) == nil {
				typed.values[s.Key] = append(typed.values[s.Key], v)
			}
		}
	}
	return typed
}

// Has reports whether the setting with that flag has a value.
func (c *Config) Has(flag string) bool {
	for _, s := range table() {
		if s.Flag == flag {
			return len(c.values[s.Key]) > 0
		}
	}
	return false
}
