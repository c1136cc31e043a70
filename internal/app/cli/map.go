package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/recipe"
	"github.com/nestbox/nestbox/internal/app/report"
	"github.com/nestbox/nestbox/internal/app/taskfile"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/orchestrator"
)

func junitFlag() cli.Flag {
	return &cli.StringFlag{Name: "junit", Usage: "also write the results of a map to `FILE`, as JUnit XML"}
}

func retryFlag() cli.Flag {
	return boolFlag("retry", "redo a task of a map on the merged files, once, if it conflicts or fails its check there")
}

func mapCommand() *cli.Command {
	return &cli.Command{
		Name: "map", Usage: "run a subagent for each task in a file, in parallel", ArgsUsage: "FILE",
		Description: `FILE holds one task per line or row, as plain text, JSON Lines or CSV. Give - to
read it from stdin. Each task works on a private copy of the workspace, and
nestbox merges the copies in the order of the file, or puts each on a branch.
It prints one line of JSON for each task. --until, --protect and --branch take
the same placeholders as --template.

Examples:
  nestbox map tasks.txt -j 8
  ls pkg | nestbox map - --template 'Add tests for pkg/{}'
  nestbox map cases.csv --exec --template './check {input}' --junit out.xml
  nestbox map tasks.txt --exec --model-gateway --template 'codex exec {}'
  ls -d repos/* | nestbox map - --dirs --template 'Upgrade to Go 1.26'
  nestbox map pkgs.csv --template 'Port {name} to the new API' \
    --until 'go test ./{name}/...' --branch 'port/{name}'`,
		Flags: append(slices.Concat(agentFlags(), checkFlags(), groupFlags(config.GroupGateway)),
			modelGatewayFlag(), junitFlag(), retryFlag(), replayFlag(),
			&cli.StringFlag{
				Name: "branch", Usage: "start from HEAD, and commit each task's result to a new branch `NAME`",
			},
			&cli.StringFlag{
				Name:  "template",
				Usage: "build each task from `TEXT`, where {} stands for the row and {column} for one value",
			},
			&cli.StringFlag{
				Name: "format", Usage: "read FILE as `FORMAT`: lines, jsonl or csv",
				DefaultText: "guessed from its name and content",
			},
			boolFlag("exec", "run each task as a shell command, not as a prompt"),
			boolFlag("dirs", "run each task in the directory that its column \"dir\" names"),
			boolFlag("shared", "let all tasks work in the workspace itself, not on copies"),
			boolFlag("fail-fast", "stop the tasks after the first that fails")),
		Action: mapAction,
	}
}

func mapAction(c *cli.Context) error {
	if c.IsSet("replay") {
		return replay(c)
	}
	if c.NArg() != 1 {
		return usageError(errors.New("`nestbox map` takes one file of tasks, or - for stdin. " + orRunTask))
	}
	fanout := orchestrator.Fanout{
		Exec: c.Bool("exec"), Shared: c.Bool("shared"), FailFast: c.Bool("fail-fast"), Retry: c.Bool("retry"),
		ModelGateway: c.Bool("model-gateway"),
	}
	if fanout.ModelGateway && !fanout.Exec {
		return usageError(errors.New("--model-gateway is for tasks that are commands; add --exec"))
	}
	cfg, options, err := mapOptions(c, fanout.Exec, fanout.ModelGateway, "")
	if err != nil {
		return err
	}
	if fanout.Shared && cfg.ReadOnly && c.Bool("read-only") {
		return usageError(errors.New("give --shared or --read-only, not both"))
	}
	if err := verify.Check(options.Check).Validate(); err != nil {
		return usageError(err)
	}
	if fanout.Rows, err = readRows(c, options.Check); err != nil {
		return err
	}
	if fanout.ModelGateway {
		var scripts []string
		for _, row := range fanout.Rows {
			scripts = append(scripts, row.Task)
		}
		if err := addAgents(&options, cfg, recipe.MentionedIn(scripts)); err != nil {
			return err
		}
	}
	if c.Bool("dirs") {
		return runMap(c, cfg, options, fanout, inDirs)
	}
	if err := checkBranches(c.Context, options.Workspace, fanout.Rows); err != nil {
		return err
	}
	return runMap(c, cfg, options, fanout, inWorkspace)
}

// mapOptions gives a map of shell commands a model only if one is set up, for their subagents, or if they have the
// gateway.
func mapOptions(
	c *cli.Context, exec, gateway bool, fallbackModel string,
) (*config.Config, orchestrator.Options, error) {
	in := configInput(c)
	if gateway {
		in = sessionInput(c)
	} else if c.IsSet("gateway-allow") {
		return nil, orchestrator.Options{}, usageError(
			errors.New("--gateway-allow has no effect on a map without --model-gateway; leave it out"))
	}
	cfg, options, err := agentOptionsFrom(c, in, fallbackModel)
	if onlyModelFailed := err != nil && cfg != nil; onlyModelFailed && exec && !gateway && !c.IsSet("model") {
		options.Model, err = nil, nil
	}
	if err == nil {
		options.Check, err = readCheck(c)
	}
	return cfg, options, err
}

func readRows(c *cli.Context, check orchestrator.Check) ([]orchestrator.Row, error) {
	name, waiting := c.Args().First(), ""
	if name == "-" {
		waiting = "waiting for the tasks on stdin"
	}
	branch, err := readBranch(c)
	if err != nil {
		return nil, err
	}
	options := taskfile.Options{
		Name: name, Format: c.String("format"), Template: c.String("template"), Shell: c.Bool("exec"),
		Until: check.Until, Protect: check.Protect, Branch: branch, Dirs: c.Bool("dirs"),
	}
	var read []taskfile.Row
	err = untilInterrupted(c, waiting, func() (err error) {
		file := os.Stdin
		if name != "-" {
			if file, err = os.Open(name); err != nil {
				return usageError(fmt.Errorf("%w; give a file of tasks, or - for stdin", err))
			}
			defer file.Close()
		}
		read, err = taskfile.Read(file, options)
		return asUsageError(err)
	})
	if err != nil {
		return nil, err
	}
	rows := make([]orchestrator.Row, len(read))
	for i, row := range read {
		rows[i] = orchestrator.Row(row)
	}
	return rows, nil
}

// resumeMap continues the map in the journal at path.
func resumeMap(c *cli.Context, path string, recorded *transcript.Run) error {
	if c.IsSet("branch") {
		return usageError(errors.New("a resumed map keeps the branches of its tasks; leave --branch out"))
	}
	cfg, options, err := mapOptions(c, recorded.Map.Exec, recorded.Map.ModelGateway, recorded.Start.Model)
	if err == nil && recorded.Map.ModelGateway {
		err = addAgents(&options, cfg, recipe.MentionedIn(recorded.Map.Tasks))
	}
	if err != nil {
		return err
	}
	given, was := options.Check, cmp.Or(recorded.Map.Check, &journal.Check{})
	if given.Until != was.Until && taskfile.HasPlaceholder(given.Until) ||
		!slices.Equal(given.Protect, was.Protect) && slices.ContainsFunc(given.Protect, taskfile.HasPlaceholder) {
		return usageError(errors.New("the journal does not keep the rows' values, so a new --until or --protect " +
			"can have no placeholder; leave it out, or give the file to `nestbox map` again"))
	}
	options.Resume = path
	return runMap(c, cfg, options, orchestrator.Fanout{Retry: c.Bool("retry")}, mapperOf(recorded))
}

// mapper is a whole run of a map. It gives the results to what results returns for its session.
type mapper func(
	c *cli.Context, cfg *config.Config, options orchestrator.Options, fanout orchestrator.Fanout, results resultsOf,
) error

type resultsOf func(*session) func(orchestrator.TaskResult) error

func mapperOf(recorded *transcript.Run) mapper {
	if recorded.Start.Kind == journal.KindDirs {
		return inDirs
	}
	return inWorkspace
}

func inWorkspace(
	c *cli.Context, cfg *config.Config, options orchestrator.Options, fanout orchestrator.Fanout, results resultsOf,
) error {
	return withSession(c.Context, options, progress(c, cfg), func(s *session) error {
		return s.Map(c.Context, fanout, results(s))
	})
}

func runMap(
	c *cli.Context, cfg *config.Config, options orchestrator.Options, fanout orchestrator.Fanout, run mapper,
) error {
	var junitFile *report.Output
	if path := c.String("junit"); path != "" {
		var err error
		if junitFile, err = report.OpenOutput(path); err != nil {
			return usageError(fmt.Errorf("--junit: %w", err))
		}
		defer junitFile.Close()
	}
	var cases []report.JUnitCase
	err := run(c, cfg, options, fanout, func(s *session) func(orchestrator.TaskResult) error {
		lines := json.NewEncoder(s.display.Beside(os.Stdout))
		lines.SetEscapeHTML(false)
		if s.json {
			lines = json.NewEncoder(io.Discard)
		}
		return func(result orchestrator.TaskResult) error {
			cases = append(cases, report.JUnitCase{
				Name: result.Task, Status: result.Status, Seconds: result.Seconds, Dir: result.Dir,
				Output: result.Answer, Error: result.Error, Branch: result.Branch, JSON: string(result.Output),
			})
			return lines.Encode(result)
		}
	})
	if junitFile == nil || len(cases) == 0 {
		return err
	}
	var xml bytes.Buffer
	if junitErr := report.WriteJUnit(&xml, "nestbox map", cases); junitErr != nil {
		return errors.Join(err, junitErr)
	}
	return errors.Join(err, junitFile.Replace(&xml))
}
