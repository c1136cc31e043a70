// Package conversation is what a person does with a run besides giving it tasks: queueing messages, running commands of
// their own, taking turns back, and changing settings. Each of these is in the journal, from which a resumed run and a
// replay get it.
package conversation

import (
	"sync"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/workspace"
)

// Conversation drives a run's Chat. Its methods are called one at a time, unless they say otherwise.
type Conversation struct {
	chat *run.Chat
	host *workspace.Host
	log  *journal.Writer
	// stateDir and runID name the journal.
	stateDir, runID string
	// checkNote tells the model of a check that differs from the one in its system prompt.
	checkNote string
	// firstDir is where its system prompt says that it is.
	firstDir string

	mu     sync.Mutex
	queue  []Message
	status Status
	// usedBefore is the run's usage when the last turn began.
	usedBefore agent.Usage
}

// New returns the conversation of a chat that has had no turn yet.
func New(chat *run.Chat, stateDir, runID string) *Conversation {
	c := &Conversation{
		chat: chat, host: chat.Root.Agent.Workspace.Host, log: chat.Supervisor.Log, stateDir: stateDir, runID: runID,
		firstDir: chat.Root.Agent.Shell.Dir,
	}
	chat.Steer = c.takeQueued
	c.refresh()
	return c
}

// Status is how a conversation stands. orchestrator.Status has the same fields, and describes them.
type Status struct {
	Model, Dir, Until string
	Turn, Total       agent.Usage
	Context, Window   int
}

// Status may be called at any time.
func (c *Conversation) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.status
	status.Total = c.chat.Supervisor.Meter.Used()
	status.Turn = since(c.usedBefore, status.Total)
	return status
}

func since(before, now agent.Usage) agent.Usage {
	now.PromptTokens -= before.PromptTokens
	now.CachedTokens -= before.CachedTokens
	now.CacheWriteTokens -= before.CacheWriteTokens
	now.CompletionTokens -= before.CompletionTokens
	now.ReasoningTokens -= before.ReasoningTokens
	now.TotalTokens -= before.TotalTokens
	now.Cost -= before.Cost
	return now
}

// refresh copies what Status needs of the root agent, which only the goroutine of its work may read.
func (c *Conversation) refresh() {
	info := c.chat.Model().Info
	status := Status{
		Model: info.Name, Window: info.Window, Context: c.chat.Context(),
		Dir: c.chat.Root.Agent.Shell.Dir, Until: c.chat.Check.Until,
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
}

func (c *Conversation) beginCounting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usedBefore = c.chat.Supervisor.Meter.Used()
}

func (c *Conversation) warn(text string) { c.log.Notice(journal.Root, text) }
