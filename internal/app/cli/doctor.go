package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "check the engine, the limits, the image, the workspace and the model",
		Description: `Each failure comes with a remedy. The model is asked one short question.

Examples:
  nestbox doctor
  nestbox doctor --image golang --model gpt-5-mini`,
		Flags:  settingFlags(config.GroupModel, config.GroupSandbox, config.GroupLimits),
		Before: noArguments,
		Action: func(c *cli.Context) error {
			cfg, err := loadConfig(c)
			if err != nil {
				return err
			}
			options, err := runOptions(c, cfg)
			if err != nil {
				return err
			}
			d := &doctor{done: map[string]bool{}, interrupted: c.Err}
			d.checkSandbox(c.Context, options)
			for _, check := range []string{"limits", "image", "workspace"} {
				if !d.done[check] {
					d.print("skip", check, "needs what failed above")
				}
			}
			d.checkModel(c.Context, cfg)
			if c.Err() != nil {
				return context.Cause(c.Context)
			} else if d.failed {
				return exitError{code: exitFailed}
			}
			return nil
		},
	}
}
