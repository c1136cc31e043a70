package config

import (
	"cmp"
	"strings"

	"github.com/nestbox/nestbox/internal/model/gateway"
)

// SessionDefault returns the default that takes the place of a flag's own where one command is a whole session of
// another agent, or "". That command holds the agent and all its builds, and reads its history again with each call.
func SessionDefault(flag string) string {
	return map[string]string{
		"timeout": "8h", "memory": "8g", "pids": "4096", "disk": "50g", "max-steps": "off", "max-tokens": "200m",
	}[flag]
}

// GroupGateway holds the settings of the model gateway.
const GroupGateway Group = "Model gateway"

func gatewaySettings() []Setting {
	return []Setting{{
		Flag: "gateway-allow", Key: "llm.gateway_allow", Group: GroupGateway, Shape: List, userOnly: true,
		Usage: "pass on a field or type `NAME` that is new to the model gateway, as its refusal suggests",
		field: onto(func(c *Config) *[]string { return &c.GatewayAllow }, parseGatewayAllow),
	}}
}

// settingsFor returns the table with the defaults that suit the command.
func settingsFor(in Input) []Setting {
	settings := Settings()
	for i, s := range settings {
		if in.Session {
			settings[i].Default = cmp.Or(SessionDefault(s.Flag), s.Default)
		}
	}
	return settings
}

func parseGatewayAllow(text string) (string, error) {
	text = strings.TrimSpace(text)
	return text, gateway.CheckAllowed(text)
}
