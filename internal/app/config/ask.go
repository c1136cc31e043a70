package config

import "time"

const (
	keyTemperature    = "llm.temperature"
	keyAskTemperature = "llm.ask_temperature"
	keyAskTimeout     = "sandbox.ask_timeout"
)

// askSettings returns the rows that only `nestbox ask` reads.
func askSettings() []Setting {
	return []Setting{
		{Key: keyAskTemperature, Group: GroupAsk, Default: "0.1",
			field: into(func(c *Config) *float64 { return &c.AskTemperature }, parseAskTemperature, nil)},
		{Key: keyAskTimeout, Group: GroupAsk, Default: "30s",
			field: into(func(c *Config) *time.Duration { return &c.AskTimeout }, parseDuration, lower)},
		{Flag: "max-command-length", Key: "security.max_command_length", Group: GroupAsk, Default: "500",
			Usage: "refuse a proposed command of more than `NUMBER` characters",
			field: into(func(c *Config) *int { return &c.AskMaxLength }, count(1), lower)},
	}
}

func parseAskTemperature(text string) (float64, error) {
	n, err := parseTemperature(text)
	if err != nil {
		return 0, err
	}
	return *n, nil
}

// resolveAsk applies the general temperature and timeout to `nestbox ask`, where they take precedence.
func (c *Config) resolveAsk(flags Flags) {
	if c.Temperature != nil && best(c.values[keyTemperature]...).rank > best(c.values[keyAskTemperature]...).rank {
		c.AskTemperature, c.values[keyAskTemperature] = *c.Temperature, c.values[keyTemperature]
	}
	general, own := best(c.values[keyTimeout]...), best(c.values[keyAskTimeout]...)
	given := len(flags["timeout"]) > 0 && own.rank != rankWorkspace
	if given || general.rank > rankDefault && lower(c.Timeout, c.AskTimeout) {
		c.AskTimeout, c.values[keyAskTimeout] = c.Timeout, []value{general}
	}
}
