package report

import (
	"fmt"
	"time"

	"github.com/nestbox/nestbox/agent"
)

// Page is what the template shows. Its texts are cut to size, and nothing in it is markup.
type Page struct {
	Run, Kind, From, Version, Workspace, Model, Sandbox, Policy string
	// Status is a journal.Status, "running" or "killed".
	Status      string
	Title       string
	Began, Last time.Time
	Error       string
	Usage       agent.Usage
	// The counts include what the page leaves out.
	Subagents, Commands, Refused int

	// Notes say what the page lacks, and Warnings are the run's own.
	Notes, Warnings []string
	// Agents are in the order of the tree.
	Agents  []*Agent
	Network []Connection
	Diff    Diff

	// pictures are those of all entries.
	pictures []*Picture
}

// Agent is the root or a subagent.
type Agent struct {
	ID, Task, View, Status, Answer, Error string
	Depth                                 int
	Span
	Usage agent.Usage
	// Calls are its calls of the model.
	Calls   []Span
	Entries []*Entry
}

// Span is a stretch of the run.
type Span struct{ From, To time.Time }

// Took is the Span's length.
func (s Span) Took() time.Duration { return s.To.Sub(s.From) }

// Entry is a step of an agent's work: a Command, or else a Text under a Label.
type Entry struct {
	Label, Text string
	Pictures    []*Picture
	Command     *Command
}

// Command is a command, whether it ran or not.
type Command struct {
	Anchor                                 int
	Script, Line, Service, Dir             string
	Tier, Reasons, By, Why, Result, Output string
	// Class is "ok", "failed", "refused" or "unfinished".
	Class string
	// Phase is set for a command that prepares the environment.
	Phase string
	// Check marks the command of --until.
	Confined, Check bool
	Pictures        []*Picture
	Span

	// fullOutput says that Output is the logged output, which the result that the model read does not replace.
	fullOutput bool
}

// Connection is a decision of the network policy.
type Connection struct {
	Time                             time.Time
	Agent, Target, By, Reason, Error string
	Method, Path, Credential         string
	Allowed                          bool
}

// Bar is a Span's place on the timeline, in percent.
type Bar struct{ X, Width string }

// Bar places a Span, wide enough to be seen however short it is.
func (p *Page) Bar(s Span) Bar {
	const thinnest = 0.25
	whole := float64(max(p.Took(), 1))
	x := min(max(100*float64(s.From.Sub(p.Began))/whole, 0), 100-thinnest)
	width := min(max(100*float64(s.Took())/whole, thinnest), 100-x)
	return Bar{fmt.Sprintf("%.2f%%", x), fmt.Sprintf("%.2f%%", width)}
}

// Took is the run's length.
func (p *Page) Took() time.Duration { return p.Last.Sub(p.Began) }

// Half is the middle of the timeline.
func (p *Page) Half() time.Duration { return p.Took() / 2 }
