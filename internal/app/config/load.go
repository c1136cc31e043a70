package config

import (
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/go-multierror"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// maxProblems keeps a file that was named by mistake from flooding the terminal.
const maxProblems = 100

// Flags holds the values given for each flag, by its name.
type Flags map[string][]string

// Input is what the command line adds to the environment and the files.
type Input struct {
	Flags Flags
	// File is --config, and Workspace is -C.
	File, Workspace string
	// NoWorkspace is for a command that works elsewhere: neither nestbox.yaml nor .env is read.
	NoWorkspace bool
	// NeedsModel turns on the warnings about .env, and Confirm.
	NeedsModel bool
	// Ask is for `nestbox ask`, where only low commands run without approval by default.
	Ask bool
	// Session is for a run whose commands are other agents. See SessionDefault.
	Session bool
	// Confirm prompts the user for yes or no. It is nil if there is nobody to prompt.
	Confirm func(question string) (bool, error)
	// ConfirmProject is Confirm for what a project asks for, and Trust grants that for this once.
	ConfirmProject func(question string) (bool, error)
	Trust          bool
	// Runs is set for a command that starts containers, and Recorded if it resumes or replays a run.
	Runs, Recorded bool
	// machine is nil outside tests.
	machine *machineInfo
}

// Load returns the settings in force, or every error at once. With an error, only the Warnings are of use.
func Load(in Input) (*Config, error) {
	c := &Config{values: map[string][]value{}}
	if in.machine == nil {
		in.machine = thisMachine()
	}
	var root string
	var env dotEnv
	if !in.NoWorkspace {
		// A workspace that cannot be used is reported by whoever goes on to use it.
		if found, _, err := locate.Locate(in.Workspace); err == nil {
			root = found
		}
		if dir, err := locate.Resolve(in.Workspace); err == nil {
			env = readDotEnv(dir)
		}
	}
	from, problems := c.readUserInput(in, root)
	if len(problems) > 0 {
		from.in.ConfirmProject = nil
	}
	c.from = &from
	problems = append(problems, c.settle(from, root)...)
	if err := c.checkWorkers(); err != nil {
		problems = append(problems, err)
	}
	c.ApproveSet = best(c.values[keyThreshold]...).rank > rankDefault
	approve := c.Approve
	if root != "" {
		c.tighten(root, from.settings)
		c.capAtTimeout()
	}
	// A workspace that only repeats the default has set nothing.
	c.ApproveSet = c.ApproveSet || c.Approve != approve
	c.resolveAsk(in.Flags)
	if len(problems) > 0 {
		in.Confirm = nil
	}
	fileProvider, _ := parseProvider(best(from.file.values[keyProvider]...).text)
	if err := c.resolveModel(env, fileProvider, in); err != nil {
		return c, err
	}

	for i, warning := range c.Warnings {
		c.Warnings[i] = c.scrub(warning)
	}
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems],
			fmt.Errorf("and %d more; check that this is a file of nestbox's settings", more))
	}
	all := &multierror.Error{ErrorFormat: func(errs []error) string { return c.scrub(errors.Join(errs...).Error()) }}
	return c, multierror.Append(all, append(problems, c.checkKeyStaysOut()...)...).ErrorOrNil()
}

// gather returns a setting's values, lowest rank first.
func (s Setting) gather(fromFile []value, fromFlags []string) []value {
	var values []value
	if s.Default != "" {
		values = append(values, value{text: s.Default, source: "default", rank: rankDefault})
	}
	values = append(values, fromFile...)
	if text := os.Getenv(s.Variable()); text != "" && len(fromFlags) == 0 {
		values = append(values, value{text: text, source: s.Variable(), rank: rankVariable})
	}
	for _, text := range fromFlags {
		values = append(values, value{text: text, source: "--" + s.Flag, rank: rankFlag})
	}
	return values
}

func (s Setting) invalid(v value, err error) error {
	if v.file != "" {
		return fmt.Errorf("%s: %s %.200q: %w", v.source, s.Key, s.shown(v.text), err)
	}
	return fmt.Errorf("%s %q: %w", v.source, s.shown(v.text), err)
}
