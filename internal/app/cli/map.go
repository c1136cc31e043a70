package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/report"
	"github.com/nestbox/nestbox/internal/app/taskfile"
	"github.com/nestbox/nestbox/orchestrator"
)

func junitFlag() cli.Flag {
	return &cli.StringFlag{Name: "junit", Usage: "also write the results of a map to `FILE`, as JUnit XML"}
}

func mapCommand() *cli.Command {
	return &cli.Command{
		Name: "map", Usage: "run a subagent for each task in a file, in parallel", ArgsUsage: "FILE",
		Description: `FILE holds one task per line or row, as plain text, JSON Lines or CSV. Give - to
read it from stdin. Each task works on a private copy of the workspace, and
nestbox merges the copies in the order of the file. It prints one line of JSON
for each task.

Examples:
  nestbox map tasks.txt -j 8
  ls pkg | nestbox map - --template 'Add tests for pkg/{}'
  nestbox map cases.csv --exec --template './check {input}' --junit out.xml`,
		Flags: append(agentFlags(), junitFlag(),
			&cli.StringFlag{
				Name:  "template",
				Usage: "build each task from `TEXT`, where {} stands for the row and {column} for one value",
			},
			&cli.StringFlag{
				Name: "format", Usage: "read FILE as `FORMAT`: lines, jsonl or csv",
				DefaultText: "guessed from its name and content",
			},
			boolFlag("exec", "run each task as a shell command, without a model"),
			boolFlag("shared", "let all tasks work in the workspace itself, not on copies"),
			boolFlag("fail-fast", "stop at the first task that fails")),
		Action: mapAction,
	}
}

func mapAction(c *cli.Context) error {
	if c.NArg() != 1 {
		return usageError(errors.New("`nestbox map` takes one file of tasks, or - for stdin. " + orRunTask))
	}
	fanout := orchestrator.Fanout{Exec: c.Bool("exec"), Shared: c.Bool("shared"), FailFast: c.Bool("fail-fast")}
	cfg, options, err := mapOptions(c, fanout.Exec, "")
	if err != nil {
		return err
	}
	if fanout.Shared && cfg.ReadOnly && c.Bool("read-only") {
		return usageError(errors.New("give --shared or --read-only, not both"))
	}
	if fanout.Tasks, err = readTasks(c); err != nil {
		return err
	}
	return runMap(c, cfg, options, fanout)
}

// mapOptions leaves out the model for a map of shell commands.
func mapOptions(c *cli.Context, exec bool, fallbackModel string) (*config.Config, orchestrator.Options, error) {
	if exec {
		return loadOptions(c)
	}
	return agentOptions(c, fallbackModel)
}

func readTasks(c *cli.Context) ([]string, error) {
	name, waiting := c.Args().First(), ""
	if name == "-" {
		waiting = "waiting for the tasks on stdin"
	}
	options := taskfile.Options{
		Name: name, Format: c.String("format"), Template: c.String("template"), Shell: c.Bool("exec"),
	}
	var tasks []string
	err := untilInterrupted(c, waiting, func() (err error) {
		file := os.Stdin
		if name != "-" {
			if file, err = os.Open(name); err != nil {
				return usageError(fmt.Errorf("%w; give a file of tasks, or - for stdin", err))
			}
			defer file.Close()
		}
		rows, err := taskfile.Read(file, options)
		for _, row := range rows {
			tasks = append(tasks, row.Task)
		}
		return asUsageError(err)
	})
	if err != nil {
		return nil, err
	}
	return tasks, nil
}

func runMap(c *cli.Context, cfg *config.Config, options orchestrator.Options, fanout orchestrator.Fanout) error {
	var junitFile *report.Output
	if path := c.String("junit"); path != "" {
		var err error
		if junitFile, err = report.OpenOutput(path); err != nil {
			return usageError(fmt.Errorf("--junit: %w", err))
		}
		defer junitFile.Close()
	}
	var cases []report.JUnitCase
	err := withSession(c.Context, options, progress(c, cfg), func(s *session) error {
		lines := json.NewEncoder(s.display.Beside(os.Stdout))
		lines.SetEscapeHTML(false)
		if s.json {
			lines = json.NewEncoder(io.Discard)
		}
		return s.Map(c.Context, fanout, func(result orchestrator.TaskResult) error {
			cases = append(cases, report.JUnitCase{
				Name: result.Task, Status: result.Status, Seconds: result.Seconds,
				Output: result.Answer, Error: result.Error,
			})
			return lines.Encode(result)
		})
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
