package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

const unfinished = "unfinished"

// reader builds a Page from events. It cuts each text to size as it arrives, so a run's output is never held whole.
type reader struct {
	*Page
	quota
	tree *transcript.Tree
	// agents and commands hold those of the tree that fit on the page.
	agents   map[*transcript.Agent]*Agent
	commands map[*journal.CommandStart]*Command
	// dirs holds, by its agent's id, where each task of a map with --dirs runs.
	dirs map[string]string
}

// Read returns the Page of a journal, without its diff. live says that the run is still going. Of a damaged journal
// it shows what comes before the damage.
func Read(events io.Reader, live bool) (*Page, error) {
	r := &reader{
		tree:     transcript.NewTree(),
		agents:   map[*transcript.Agent]*Agent{},
		commands: map[*journal.CommandStart]*Command{},
		dirs:     map[string]string{},
	}
	damaged := false
	for event, err := range journal.Events(events) {
		start, isStart := event.(*journal.RunStart)
		switch {
		case err != nil && r.Page == nil:
			return nil, err
		case err != nil:
			damaged = true
			r.note("The journal is damaged (" + line(err.Error()) + "), and the page ends there. " +
				"`nestbox verify` checks it.")
		case r.Page != nil:
			r.add(event)
		case isStart:
			r.begin(start)
		}
	}
	if r.Page == nil {
		return nil, errors.New("it has no run.start event")
	}
	switch {
	case r.Status != "":
	case damaged:
		r.Status = "unknown"
	case live:
		r.Status = "running"
		r.note("The run was still going when this page was written.")
	default:
		r.Status = "killed"
		r.note("The run has no end on record: nestbox was killed. `nestbox resume` goes on with an agent's run.")
	}
	r.finish()
	return r.Page, nil
}

func (r *reader) note(text string) { r.Notes = append(r.Notes, text) }

func (r *reader) begin(e *journal.RunStart) {
	r.Page = &Page{
		Run: line(e.Run), Kind: line(e.Kind), From: line(e.From), Version: line(e.Nestbox),
		Workspace: line(e.Workspace), Model: line(e.Model), Policy: line(describePolicy(e.Policy)), Began: e.Time,
	}
	r.tree.Add(e)
	r.agents[r.tree.Root] = &Agent{ID: journal.Root, Span: Span{From: e.Time}}
}

func describePolicy(p journal.Policy) string {
	parts := []string{"network " + p.Network}
	if p.Approve != "" {
		parts = append(parts, "approve "+p.Approve)
	}
	if p.ReadOnly {
		parts = append(parts, "read-only")
	}
	if p.Review {
		parts = append(parts, "review")
	}
	if len(p.AllowHosts) > 0 {
		parts = append(parts, "allowed hosts "+strings.Join(p.AllowHosts, " "))
	}
	if len(p.Credentials) > 0 {
		parts = append(parts, "credentials "+strings.Join(p.Credentials, " "))
	}
	return strings.Join(parts, ", ")
}

// add puts on the page what an event says of the whole run, and passes it on to its agent.
func (r *reader) add(event journal.Event) {
	at := r.tree.Add(event)
	switch e := event.(type) {
	case *journal.SandboxReady:
		r.Sandbox = line(e.Image + " on " + e.Engine)
	case *journal.AgentStart:
		if at.Agent != r.tree.Root {
			r.addSubagent(at.Agent, e)
		}
	case *journal.DirStart:
		where := line(e.Dir) + ", in run " + line(e.DirRun)
		for _, index := range e.Tasks {
			r.dirs[strconv.Itoa(index+1)] = where
		}
	case *journal.Network:
		if len(r.Network) == maxConnections {
			r.leftOut++
		} else {
			r.Network = append(r.Network, Connection{
				Time: e.Time, Agent: line(e.Agent), Target: line(net.JoinHostPort(e.Host, strconv.Itoa(e.Port))),
				Allowed: e.Allowed, By: line(e.By), Reason: line(e.Reason), Error: line(e.Error),
				Method: line(e.Method), Path: line(e.Path), Credential: line(e.Credential),
			})
		}
	case *journal.Notice:
		if len(r.Warnings) < maxWarnings {
			r.Warnings = append(r.Warnings, r.long(e.Text))
		} else {
			r.leftOut++
		}
	case *journal.RunEnd:
		r.Status, r.Error = line(string(e.Status)), r.long(e.Error)
	}
	if a := r.agents[at.Agent]; a != nil {
		r.addToAgent(a, r.commands[at.Command], event)
	}
}

func (r *reader) addSubagent(node *transcript.Agent, e *journal.AgentStart) {
	if !r.admit() {
		return
	}
	a := &Agent{ID: line(e.Agent), Task: line(e.Task), View: line(e.View), Span: Span{From: e.Time}}
	r.agents[node] = a
	r.addText(a, "Directory", r.dirs[e.Agent])
	if a.Task != e.Task {
		r.addText(a, "Task", e.Task)
	}
}

// addToAgent takes an event of a. If it belongs to a command that is on the page, c is that command.
func (r *reader) addToAgent(a *Agent, c *Command, event journal.Event) {
	r.addConversation(a, event)
	switch e := event.(type) {
	case *journal.TurnStart:
		a.Task = cmp.Or(a.Task, line(e.Task), "the task of run "+r.From)
		r.addMessage(a, "Task", e.Task, e.Additions, e.Images)
	case *journal.AskRequest:
		a.Task = cmp.Or(a.Task, line(e.Text))
		r.addText(a, "Request", e.Text)
	case *journal.MapStart:
		a.Task = "map of " + format.Plural(len(e.Tasks), "task")
	case *journal.ModelReply:
		if r.admit() {
			a.Calls = append(a.Calls, Span{e.Time.Add(-time.Duration(e.DurationMS) * time.Millisecond), e.Time})
		}
		if len(e.Message.Calls) > 0 {
			r.addText(a, "Model", e.Message.Text)
		}
	case *journal.CommandStart:
		r.startCommand(a, e)
	case *journal.CommandEnd:
		if c != nil {
			r.endCommand(c, e)
		}
	case *journal.ToolResult:
		if c != nil && !c.fullOutput {
			c.Output = r.long(e.Text)
		}
		if c != nil {
			c.Pictures = r.addPictures(e.Images)
		}
	case *journal.MCPCall:
		r.addText(a, fmt.Sprintf("MCP call %d", e.ID), e.Server+" "+e.Tool+" "+e.Arguments)
	case *journal.MCPResult:
		r.addText(a, fmt.Sprintf("MCP call %d failed", e.ID), e.Error)
	case *journal.CheckResult:
		r.addCheck(a, e)
	case *journal.Restored:
		r.addText(a, "Protected, and put back", strings.Join(e.Paths, "\n"))
	case *journal.Difference:
		r.addText(a, "Differs from the recording", e.What)
	case *journal.Changes:
		if e.Added+e.Changed+e.Deleted > 0 && !e.Interim {
			counts := fmt.Sprintf("%d added, %d changed, %d deleted (%s)", e.Added, e.Changed, e.Deleted, e.Fate)
			r.addText(a, "Changes", counts)
		}
		r.addText(a, "Branch", e.Branch)
		r.addText(a, "In conflict", strings.Join(e.Conflicts, "\n"))
		r.addText(a, "Changed, and run by tools on the host", strings.Join(e.Executed, "\n"))
	case *journal.AgentLost:
		r.addText(a, "Failed by the worker "+line(e.Worker), e.Why)
	case *journal.Aside:
		r.addText(a, "Ignored, and set aside", strings.Join(e.Paths, "\n"))
	case *journal.TurnEnd:
		r.addText(a, "Answer", e.Answer)
		r.addText(a, "Error", e.Error)
	case *journal.AgentEnd:
		a.Status, a.Usage, a.Answer, a.Error = line(string(e.Status)), e.Usage, r.long(e.Answer), r.long(e.Error)
	case *journal.MapTask:
		// A task that went well can still fail to merge.
		if e.Final && e.Status != journal.StatusOK {
			a.Status, a.Error = line(string(e.Status)), r.long(e.Error)
		}
	}
}

// addCheck gives a check's output to its command, which comes before it, and adds the verdict.
func (r *reader) addCheck(a *Agent, e *journal.CheckResult) {
	for _, entry := range slices.Backward(a.Entries) {
		if c := entry.Command; c != nil && c.Check && e.Tree != "" {
			c.Output = cmp.Or(c.Output, r.long(e.Output))
			break
		}
	}
	label := "Check"
	if e.Try > 0 {
		label = fmt.Sprintf("Check %d of %d", e.Try, e.Tries)
	}
	if e.Passed {
		r.addText(a, label, "passed")
	} else {
		r.addText(a, label, "failed, since "+e.Reason)
	}
}

func (r *reader) addText(a *Agent, label, text string) {
	if strings.TrimSpace(text) != "" && r.admit() {
		a.Entries = append(a.Entries, &Entry{Label: label, Text: r.long(text)})
	}
}

func (r *reader) startCommand(a *Agent, e *journal.CommandStart) {
	if !r.admit() {
		return
	}
	c := &Command{
		Anchor: r.items, Line: line(e.Command), Service: line(e.Service), Dir: line(e.Dir), Confined: e.Confined,
		Tier: line(e.Tier), Reasons: r.long(strings.Join(e.Reasons, "; ")), By: line(e.By), Why: r.long(e.Why),
		Class: unfinished, Result: "no end on record", Span: Span{From: e.Time}, Check: e.Check,
		Phase: line(e.Phase),
	}
	if e.Image != "" {
		c.Service = line(e.Service + ", in the image " + e.Image)
	}
	if c.Line != e.Command {
		c.Script = r.long(e.Command)
	}
	a.Entries = append(a.Entries, &Entry{Command: c})
	if a.Task == "" && e.Service == "" && e.Phase == "" {
		a.Task = c.Line
	}
	if e.Decision == journal.DecisionRefused {
		c.Class, c.Result, c.To = "refused", "refused", e.Time
	}
	r.commands[e] = c
}

func (r *reader) endCommand(c *Command, e *journal.CommandEnd) {
	c.To, c.Class, c.Result = e.Time, "ok", "exit "+strconv.Itoa(e.ExitCode)
	if e.ExitCode != 0 {
		c.Class = "failed"
	}
	if len(e.Limits) > 0 {
		c.Class, c.Result = "failed", line(c.Result+", limit: "+strings.Join(e.Limits, ", "))
	}
	if e.Error != "" {
		c.Class, c.Result, c.Why = "failed", "stopped", r.long(e.Error)
	}
	// That is how a service ends when all goes well.
	if e.Service != "" && e.Error == "was stopped" {
		c.Class, c.Why = "ok", ""
	}
	c.Output, c.fullOutput = r.long(e.Output), e.Output != ""
}

// listAgents lists an agent and then those below it. What has no end on record lasts until the last event.
func (r *reader) listAgents(node *transcript.Agent, depth int) {
	a := r.agents[node]
	if a == nil {
		return
	}
	a.Depth, a.Status, a.To = depth, cmp.Or(a.Status, unfinished), cmp.Or(node.Ended, r.Last)
	if node.Ended.IsZero() {
		a.Usage = node.Usage
	}
	for _, start := range node.Running {
		if c := r.commands[start]; c != nil {
			c.To = r.Last
		}
	}
	r.Agents = append(r.Agents, a)
	for _, child := range node.Children {
		r.listAgents(child, depth+1)
	}
}

// finish adds what is known only after the last event.
func (r *reader) finish() {
	tree := r.tree
	r.Last, r.Usage = tree.Last, tree.Usage
	r.Subagents, r.Commands, r.Refused = tree.Subagents, tree.Commands, tree.Refused
	if tree.End != nil {
		r.Usage = tree.End.Usage
	}
	root := r.agents[tree.Root]
	root.Status, r.Title = r.Status, cmp.Or(root.Task, r.Kind)
	r.listAgents(tree.Root, 0)
	if r.leftOut > 0 {
		r.note("The page is full, and leaves out later events. `nestbox log` lists every command.")
	}
	if r.full() {
		r.note(fmt.Sprintf("The page is large, so later texts are cut to %d characters. The journal has them.",
			shortText))
	}
}
