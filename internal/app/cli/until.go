package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/orchestrator"
)

// groupCheck is the heading of checkFlags in the help.
const groupCheck = "Checking the result"

// checkFlags say what a result must pass. They belong to a task, so no settings file has them.
func checkFlags() []cli.Flag {
	flag := func(name, usage, otherwise string) cli.Flag {
		return &cli.StringFlag{Name: name, Category: groupCheck, Usage: usage, DefaultText: otherwise}
	}
	return []cli.Flag{
		&cli.GenericFlag{
			Name: "until", Category: groupCheck, Value: new(onlyOnce),
			Usage: "accept an answer only if `COMMAND` then passes on a copy of the files; else exit with 5",
		},
		flag("until-tries", "check up to `N` answers, and send the model back after each that fails", "3"),
		flag("until-timeout", "stop a check after `TIME`", "that of --max-timeout"),
		&cli.StringSliceFlag{
			Name: "protect", Category: groupCheck, KeepSpace: true,
			Usage: "keep the paths that match `GLOB` as they are, for the check and at the end",
		},
		flag("attempts", "work on `N` private copies, and merge one that passes --until", ""),
		flag("pick", "take the `ATTEMPT` that passes first, or whose change is smallest: first, smallest", "first"),
		flag("schema", "accept only an answer that fits the JSON Schema in `FILE`, and print the JSON alone", ""),
	}
}

// onlyOnce is the value of a flag that must not be overridden by mistake, as the first of two checks would be.
type onlyOnce struct{ value *string }

func (o *onlyOnce) Set(value string) error {
	if o.value != nil {
		return errors.New("give it only once, and join the commands with &&")
	}
	o.value = &value
	return nil
}

func (o *onlyOnce) String() string {
	if o.value == nil {
		return ""
	}
	return *o.value
}

// hasCheckFlags reports whether the user has given any of checkFlags.
func hasCheckFlags(c *cli.Context) bool {
	return slices.ContainsFunc(checkFlags(), func(flag cli.Flag) bool { return c.IsSet(flag.Names()[0]) })
}

// readCheck returns the values of checkFlags. orchestrator.Start sees whether they fit together, since a resumed run
// adds its own.
func readCheck(c *cli.Context) (check orchestrator.Check, err error) {
	check = orchestrator.Check{Until: c.String("until"), Protect: c.StringSlice("protect"), Pick: c.String("pick")}
	for _, option := range []struct {
		name string
		read func(value string) error
	}{
		{"until", nil},
		{"pick", nil},
		{"until-tries", func(value string) error { return readCount(value, &check.Tries) }},
		{"attempts", func(value string) error { return readCount(value, &check.Attempts) }},
		{"until-timeout", func(value string) (err error) {
			check.Timeout, err = clock.ParseLimit(value)
			return err
		}},
		{"schema", func(value string) (err error) {
			check.Schema, err = verify.ReadSchema(value)
			return err
		}},
	} {
		switch value := c.String(option.name); {
		case !c.IsSet(option.name):
		case value == "":
			// A variable that is not set must not turn the check off.
			return check, usageError(fmt.Errorf("--%s is empty; give it a value, or leave it out", option.name))
		case option.read != nil:
			if err := option.read(value); err != nil {
				return check, usageError(fmt.Errorf("--%s: %w", option.name, err))
			}
		}
	}
	return check, nil
}

func readCount(value string, to *int) (err error) {
	if *to, err = strconv.Atoi(value); err != nil || *to < 1 {
		return fmt.Errorf("%q is not a whole number above 0", value)
	}
	return nil
}
