package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "check that nestbox can run here",
		Description: `Checks the container engine, the resource limits, the image, the workspace and
the model, and says how to fix each failure. It tests signals, limits, mounts
and the network from inside containers. It has the model call a tool and take
its result, and reports caching, reasoning and cost. On Kubernetes it also
checks your rights, admission and quota.

Examples:
  nestbox doctor
  nestbox doctor --image golang --model gpt-6.1-sol
  nestbox doctor --engine kubernetes --manifest | kubectl apply -f -`,
		Flags: append(settingFlags(config.GroupModel, config.GroupSandbox, config.GroupLimits),
			boolFlag("manifest", "only print the Namespace and the Role that workers need on Kubernetes")),
		Before: noArguments, Action: doctorAction,
	}
}

func doctorAction(c *cli.Context) error {
	cfg, options, err := loadOptions(c)
	if err != nil {
		return err
	}
	if c.Bool("manifest") {
		return printManifest(c.Context, options)
	}
	d := &doctor{done: map[string]bool{}, interrupted: c.Err}
	d.checkSandbox(c.Context, options)
	for _, check := range []string{"limits", "image", "workspace"} {
		if !d.done[check] {
			d.print("skip", check, "needs what failed above")
		}
	}
	d.checkModel(c.Context, cfg)
	switch {
	case c.Err() != nil:
		return context.Cause(c.Context)
	case d.failed:
		return exitError{code: exitFailed}
	}
	return nil
}
