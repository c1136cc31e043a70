package run

import (
	"slices"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/run/instructions"
)

// Model is a model with what the run knows of it.
type Model struct {
	agent.Model
	Info model.Info
	// replay is set where the replies come from a recording.
	replay *replayer
}

// Loop is the host's side of one agent.Agent. The root's calls Model and Tool directly and a subagent's over its pipe,
// one call at a time, so the budget and the journal hold at every depth.
type Loop struct {
	Model *Steps
	Tool  *Bash
	*conversation
}

// newLoop returns the Loop of an agent that works with that model.
func (s *Supervisor) newLoop(a *Agent, m Model) *Loop {
	c := &conversation{agent: a, model: m, log: s.Log}
	delegate := func(call string) *Delegation { return s.newCallDelegation(a, call, c.model.replay) }
	return &Loop{
		conversation: c,
		Model: &Steps{
			conversation: c, meter: s.Meter, executor: s.Executor, requests: s.Requests,
			vision: vision{conversation: c},
		},
		Tool: &Bash{conversation: c, meter: s.Meter, executor: s.Executor, delegate: delegate},
	}
}

// conversation is what an agent's Model and its Tool both know of its course.
type conversation struct {
	agent *Agent
	model Model
	log   *journal.Writer

	// steps counts all of the model's replies, and earlierSteps those of the root's earlier turns.
	steps, earlierSteps int
	// sideCalls counts the model calls since the last step.
	sideCalls int
	// lastUsage is the last step's, and lastText the beginning of what the model said in it.
	lastUsage agent.Usage
	lastText  string
	// openCalls lists the calls of the last step whose results are not in the journal yet.
	openCalls []string
	// lastCalls lists all of them.
	lastCalls []string
	// knownMasked are the masked files that the agent has been told of.
	knownMasked []string
	// instructions is nil for an agent whose model runs outside nestbox.
	instructions *instructions.Reader
}

// BeginTurn gives the agent its whole budget of steps again.
func (c *conversation) BeginTurn() { c.earlierSteps, c.sideCalls, c.lastCalls = c.steps, 0, nil }

// BeginOutsideStep counts a step whose model runs outside nestbox, or that has none, as a turn of its own. It returns
// the step's number.
func (c *conversation) BeginOutsideStep() int {
	c.steps++
	c.BeginTurn()
	return c.steps
}

// OwnModel returns the model that the agent was given. It is nil if it has none, as in a replay.
func (c *conversation) OwnModel() agent.Model {
	if c.model.replay != nil {
		return nil
	}
	return c.model.Model
}

func (c *conversation) stepsInTurn() int { return c.steps - c.earlierSteps }

func (c *conversation) recordResult(result *journal.ToolResult) {
	i := slices.Index(c.openCalls, result.Call)
	if i < 0 {
		return
	}
	c.openCalls = slices.Delete(c.openCalls, i, i+1)
	c.log.Record(c.agent.ID, result)
	c.model.replay.compare(c.agent, result)
}

// recordLoopResults records the results that the loop wrote by itself, such as that of an unknown tool.
func (c *conversation) recordLoopResults(history []agent.Message) {
	first := len(history)
	for first > 0 && history[first-1].Role != agent.RoleAssistant {
		first--
	}
	for _, message := range history[first:] {
		if message.Role == agent.RoleTool {
			c.recordResult(&journal.ToolResult{Call: message.CallID, Text: message.Text})
		}
	}
}

// newlyMasked returns the masked files that the agent has not been told of, and counts them as told.
func (c *conversation) newlyMasked() []string {
	known, masked := c.knownMasked, c.agent.Workspace.Host.Masks.Paths()
	c.knownMasked = masked
	return slices.DeleteFunc(slices.Clone(masked), func(path string) bool { return slices.Contains(known, path) })
}
