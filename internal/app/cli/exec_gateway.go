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
	flags := []cli.Flag{&cli.BoolFlag{
		Name: "model-gateway", Category: string(config.GroupModel),
		Usage: "let the command call the model at $OPENAI_BASE_URL, within the budget and without the API key",
	}}
	for _, flag := range settingFlags(config.GroupModel, config.GroupBudget) {
		if slices.Contains(gatewaySettings(), flag.Names()[0]) {
			flags = append(flags, flag)
		}
	}
	return flags
}

func gatewaySettings() []string {
	return []string{"provider", "model", "base-url", "price", "stall-timeout", "max-steps", "max-tokens", "max-cost"}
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
