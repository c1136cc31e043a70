package orchestrator

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// node is the host's side of one agent: its Model and its Tool. The root's loop calls them directly and a
// subagent's over its pipe, one call at a time, so the budget and the journal hold at every depth.
type node struct {
	run        *Run
	id, parent string
	depth      int
	// above is nil for the root.
	above *node
	space *space
	// caller is the request of the command that started the agent, if one did.
	caller *container.Request
	// confined agents were started by a confined command, and have no more rights.
	confined bool
	// task and said are the beginnings of its task and of its last reply's text.
	task, said string
	// treeTokens counts those of its subagents too.
	treeTokens atomic.Int64
	slot       slot
	children   atomic.Int64
	services   services
	model      agent.Model
	// player is the model in a replay.
	player *transcript.Player

	state container.State
	usage agent.Usage
	// steps counts all replies, earlierSteps those of the root's earlier turns, and sideCalls the model calls since
	// the last.
	steps, earlierSteps, sideCalls int
	// lastUsage and promptSize are of the last step.
	lastUsage  agent.Usage
	promptSize int
	retried    bool
	failures   failures
	// open lists the calls of the last reply whose results are not in the journal yet.
	open []string
	// toldMasked are the masked files that the agent knows of.
	toldMasked []string
	// expected withdraws the commands that the sandbox has been told of.
	expected []func()
}

// startEvent describes an agent whose view is, or is about to be, of the given kind.
func (n *node) startEvent(kind mounts.Kind) *journal.AgentStart {
	return &journal.AgentStart{
		Parent: n.parent, Depth: n.depth, View: string(kind), State: journal.State(n.state), System: n.systemPrompt(kind),
	}
}

// child returns a subagent that shares the agent's space.
func (n *node) child(id string, state container.State) *node {
	return &node{run: n.run, id: id, parent: n.id, above: n, depth: n.depth + 1, space: n.space, state: state, model: n.run.subagentModel}
}

// name is for a person.
func (n *node) name() string {
	if n.depth == 0 {
		return "the root agent"
	}
	return "subagent " + n.id
}

func (n *node) beginTurn() { n.earlierSteps, n.sideCalls = n.steps, 0 }

// rest gives back what an agent holds while it works.
func (n *node) rest() {
	n.expect(0)
	n.slot.release(n.run.slots, 0)
}

// expect tells the sandbox how many commands the agent is about to run.
func (n *node) expect(count int) {
	for len(n.expected) > count {
		n.expected[0]()
		n.expected = n.expected[1:]
	}
	if len(n.expected) == count {
		return
	}
	// The command itself will meet any error again.
	mounts, err := n.run.masked(n.likelyView().Mounts())
	for err == nil && len(n.expected) < count {
		n.expected = append(n.expected, n.run.sandbox.Prewarm(mounts))
	}
}

// likelyView is the view of most of the agent's commands, which only read.
func (n *node) likelyView() *mounts.Layout {
	if n.run.approve < risk.Medium {
		return n.space.Confined()
	}
	return n.space.Layout
}

// beginning shortens a text for the record of each command.
func beginning(text string) string {
	const most = 300
	if text = strings.TrimSpace(text); len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}

func (n *node) recordResult(call, text, advice string) {
	i := slices.Index(n.open, call)
	if i < 0 {
		return
	}
	n.open = slices.Delete(n.open, i, i+1)
	n.run.record(n.id, &journal.ToolResult{Call: call, Text: text, Advice: advice})
	if n.player != nil {
		n.recordDifferences(n.player.Compare(call, text)...)
	}
}

// recordResults records the results that the loop wrote by itself, such as that of an unknown tool.
func (n *node) recordResults(history []agent.Message) {
	first := len(history)
	for first > 0 && history[first-1].Role == agent.RoleTool {
		first--
	}
	for _, message := range history[first:] {
		n.recordResult(message.CallID, message.Text, "")
	}
}
