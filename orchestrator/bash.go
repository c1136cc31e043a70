package orchestrator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
)

// maxResult is how many characters of a command's output the model gets.
const maxResult = 50_000

// Spec implements agent.Tool.
func (n *node) Spec() agent.ToolSpec {
	return agent.ToolSpec{
		Name:        "bash",
		Description: "Run a shell script in a fresh container, and get its stdout and stderr, and its exit code if that is not 0.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"command":{"type":"string",` +
			`"description":"The script. It may have many lines."},"risk_level":{"type":"string","enum":["low","medium","high"],` +
			`"description":"Optional. It can raise the rating that the command gets, never lower it."}},"required":["command"]}`),
	}
}

// Run implements agent.Tool.
func (n *node) Run(ctx context.Context, call agent.Call) (string, error) {
	script, risk, err := parseArguments(call.Arguments)
	if err != nil {
		text := fmt.Sprintf(`Error: %v. Nothing was run. Call bash with a JSON object such as {"command": "ls"}.`, err)
		return n.result(call, text, true), nil
	}
	// The next call's container starts while this one runs, unless this one could rename a masked file's directory
	// under it.
	if len(n.open) > 1 && !slices.ContainsFunc(n.toldMasked, func(path string) bool { return strings.Contains(path, "/") }) {
		n.expect(1)
	} else {
		n.expect(0)
	}
	output := truncate.New(maxResult)
	result, err := n.execute(ctx, command{
		call: call.ID, intent: n.task, explanation: n.said, risk: risk, spec: container.Spec{Script: script, Stdout: output},
	})
	if result.refused != "" {
		text := "[refused, and not run: " + result.refused + ". Do not disguise the command: find a safer way, or say what you need]"
		return n.result(call, n.run.redactor.String(text), true), err
	}
	notes := slices.Concat(n.run.notes(result.Result), result.refusals, n.services.news())
	if masked := n.newlyMasked(); len(masked) > 0 {
		notes = append(notes, "now "+describeMasked(masked))
	}
	printed := output.String()
	if note := blockedNote(result, printed); note != "" {
		notes = append(notes, note)
	}
	switch {
	case err != nil:
		printed = result.answers.String() + printed
		notes = []string{fmt.Sprintf("stopped: %v; the command may have had effects, so check before you repeat it", err)}
	case result.ExitCode != 0:
		notes = append(notes, fmt.Sprintf("exit code %d", result.ExitCode))
	}
	for i, note := range notes {
		notes[i] = n.run.redactor.String(note)
	}
	return n.result(call, resultText(printed, notes), result.ExitCode != 0), err
}

// result records a call's result, and returns it with any advice.
func (n *node) result(call agent.Call, text string, failed bool) string {
	advice := n.advice(call.Arguments, text, failed)
	n.recordResult(call.ID, text, advice)
	return text + advice
}

func parseArguments(arguments string) (script, risk string, err error) {
	var parsed struct {
		Command *string `json:"command"`
		// A value of the wrong type is no reason to refuse the command.
		Risk json.RawMessage `json:"risk_level"`
	}
	err = json.Unmarshal([]byte(arguments), &parsed)
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case wrongType:
		return "", "", errors.New(`the arguments must be an object whose "command" is a string`)
	case err != nil:
		return "", "", fmt.Errorf("the arguments are not valid JSON (%w)", err)
	case parsed.Command == nil || strings.TrimSpace(*parsed.Command) == "":
		return "", "", errors.New(`the argument "command" is missing or empty`)
	case strings.Contains(*parsed.Command, "\x00"):
		return "", "", errors.New(`the command holds a NUL character, which a shell cannot read; use printf '\0'`)
	}
	return *parsed.Command, strings.Trim(string(parsed.Risk), `"`), nil
}

// resultText is never empty.
func resultText(output string, notes []string) string {
	if len(notes) == 0 {
		if strings.TrimSpace(output) == "" {
			return output + "(no output)"
		}
		return output
	}
	if output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	return output + "[" + strings.Join(notes, "]\n[") + "]"
}

// notes says what the output of a command does not show.
func (r *Run) notes(result container.Result) []string {
	notes := r.limitNotes(result)
	if result.DirGone {
		notes = append(notes, "the current folder was gone, so the command started in "+r.workspace.Root)
	}
	if result.Leftover {
		notes = append(notes, "processes that were still running were ended: none outlives its command. "+
			"To keep a server running, use `svc start NAME --port N -- COMMAND`")
	}
	if len(result.Dropped) > 0 {
		notes = append(notes, "too large to carry over to the next command: $"+
			strings.Join(result.Dropped[:min(len(result.Dropped), 10)], ", $"))
	}
	return notes
}

func (r *Run) limitNotes(result container.Result) []string {
	limits := r.sandbox.Info().Limits
	var notes []string
	for _, limit := range result.Hit {
		switch limit {
		case container.LimitMemory:
			notes = append(notes, fmt.Sprintf("memory limit of %s reached, and a process was killed; --memory raises it",
				units.BytesSize(float64(limits.Memory))))
		case container.LimitPIDs:
			notes = append(notes, fmt.Sprintf("process limit of %d reached, and a process or thread could not start; --pids raises it", limits.PIDs))
		case container.LimitTime:
			notes = append(notes, fmt.Sprintf("timed out after %v; --timeout raises the limit, and --agent-wait the time allowed for subagents",
				r.options.Timeout))
		case container.LimitDisk:
			notes = append(notes, fmt.Sprintf("disk limit of %s written reached; --disk raises it", units.BytesSize(float64(limits.Disk))))
		case container.LimitOutput:
			notes = append(notes, fmt.Sprintf("output limit of %s reached; send the output to a file, or the user can raise --max-output",
				units.BytesSize(float64(r.options.MaxOutput))))
		case container.LimitDiskFull:
			notes = append(notes, "disk limit: the disk is nearly full, and this command was writing the most; "+
				"free some space, since --disk cannot raise this")
		}
	}
	return notes
}
