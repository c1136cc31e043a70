package cli

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/config"
)

// gatewayFlags are --model-gateway and the flags of the model and the budget that apply to the gateway.
func gatewayFlags() []cli.Flag {
	return append([]cli.Flag{modelGatewayFlag()}, gatewaySettingFlags()...)
}

func modelGatewayFlag() cli.Flag {
	return &cli.BoolFlag{
		Name: "model-gateway", Category: string(config.GroupGateway),
		Usage: "let the command call the model at $OPENAI_BASE_URL or $ANTHROPIC_BASE_URL, " +
			"within the budget and without the API key",
	}
}

// groupFlags are the flags of one group of settings alone.
func groupFlags(group config.Group) (flags []cli.Flag) {
	for _, s := range settingsTable() {
		if s.Group == group {
			flags = append(flags, settingFlag(s))
		}
	}
	return flags
}

func gatewaySettingFlags() (flags []cli.Flag) {
	for _, flag := range settingFlags(config.GroupModel, config.GroupGateway, config.GroupBudget) {
		if slices.Contains(gatewaySettings(), flag.Names()[0]) {
			flags = append(flags, flag)
		}
	}
	return flags
}

func gatewaySettings() []string {
	return []string{
		"provider", "model", "base-url", "api", "price", "context-window", "stall-timeout", "gateway-allow",
		"max-steps", "max-tokens", "max-cost",
	}
}

// gatewayModel returns nil without --model-gateway.
func gatewayModel(c *cli.Context, cfg *config.Config) (agent.Model, error) {
	if c.Bool("model-gateway") {
		return newModel(cfg)
	}
	if i := slices.IndexFunc(gatewaySettings(), c.IsSet); i >= 0 {
		return nil, fmt.Errorf("--%s has no effect without a model; add --model-gateway", gatewaySettings()[i])
	}
	return nil, nil
}
