package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/journal"
)

const unfinished = "unfinished"

// reader builds a Page from events.
type reader struct {
	*Page
	room
	agents map[string]*Agent
	// running holds commands by agent and service, and unread those that lack their output, by agent and call.
	running, unread map[[2]string]*Command
}

// Read returns the Page of a journal, without its diff. live says that the run is still going. Of a damaged journal
// it shows what comes before the damage.
func Read(events io.Reader, live bool) (*Page, error) {
	r := &reader{agents: map[string]*Agent{}, running: map[[2]string]*Command{}, unread: map[[2]string]*Command{}}
	damaged := false
	for event, err := range journal.Events(events) {
		start, isStart := event.(*journal.RunStart)
		switch {
		case err != nil && r.Page == nil:
			return nil, err
		case err != nil:
			damaged = true
			r.note("The journal is damaged (" + line(err.Error()) + "), and the page ends there. `nestbox verify` checks it.")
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
		Run: line(e.Run), Kind: line(e.Kind), From: line(e.From), Version: line(e.Nestbox), Workspace: line(e.Workspace),
		Model: line(e.Model), Policy: line(describe(e.Policy)), Began: e.Time, Last: e.Time,
	}
	r.agents[journal.Root] = &Agent{ID: journal.Root, Span: Span{From: e.Time}}
}

func describe(p journal.Policy) string {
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
	return strings.Join(parts, ", ")
}

// add takes what an event says of the whole run, and passes it on to its agent.
func (r *reader) add(event journal.Event) {
	head := event.Head()
	if head.Time.After(r.Last) {
		r.Last = head.Time
	}
	switch e := event.(type) {
	case *journal.SandboxReady:
		r.Sandbox = line(e.Image + " on " + e.Engine)
	case *journal.AgentStart:
		if e.Agent != journal.Root {
			r.addSubagent(e)
		}
	case *journal.ModelReply:
		r.Usage = r.Usage.Plus(e.Usage)
	case *journal.CommandStart:
		if e.Decision == journal.DecisionRefused {
			r.Refused++
		} else {
			r.Commands++
		}
	case *journal.Network:
		if len(r.Network) == mostConnections {
			r.leftOut++
		} else {
			r.Network = append(r.Network, Connection{
				Time: e.Time, Agent: line(e.Agent), Target: line(net.JoinHostPort(e.Host, strconv.Itoa(e.Port))),
				Allowed: e.Allowed, By: line(e.By), Reason: line(e.Reason), Error: line(e.Error),
			})
		}
	case *journal.Notice:
		if len(r.Warnings) < mostWarnings {
			r.Warnings = append(r.Warnings, r.long(e.Text))
		} else {
			r.leftOut++
		}
	case *journal.RunEnd:
		// This usage includes replies that broke off.
		r.Status, r.Error, r.Usage = line(string(e.Status)), r.long(e.Error), e.Usage
	}
	if a := r.agents[head.Agent]; a != nil {
		r.addTo(a, event)
	}
}

func (r *reader) addSubagent(e *journal.AgentStart) {
	if r.Subagents++; !r.admit() {
		return
	}
	parent := cmp.Or(r.agents[e.Parent], r.agents[journal.Root])
	a := &Agent{ID: line(e.Agent), Task: line(e.Task), View: line(e.View), Depth: parent.Depth + 1, Span: Span{From: e.Time}}
	r.agents[e.Agent], parent.children = a, append(parent.children, a)
	if a.Task != e.Task {
		r.say(a, "Task", e.Task)
	}
}

func (r *reader) addTo(a *Agent, event journal.Event) {
	switch e := event.(type) {
	case *journal.TurnStart:
		a.Task = cmp.Or(a.Task, line(e.Task), "the task of run "+r.From)
		r.say(a, "Task", e.Task)
	case *journal.AskRequest:
		a.Task = cmp.Or(a.Task, line(e.Text))
		r.say(a, "Request", e.Text)
	case *journal.MapStart:
		a.Task = "map of " + format.Plural(len(e.Tasks), "task")
	case *journal.ModelReply:
		if a.Usage = a.Usage.Plus(e.Usage); r.admit() {
			a.Calls = append(a.Calls, Span{e.Time.Add(-time.Duration(e.DurationMS) * time.Millisecond), e.Time})
		}
		if len(e.Message.Calls) > 0 {
			r.say(a, "Model", e.Message.Text)
		}
	case *journal.CommandStart:
		r.startCommand(a, e)
	case *journal.CommandEnd:
		r.endCommand(e)
	case *journal.ToolResult:
		key := [2]string{e.Agent, e.Call}
		if c := r.unread[key]; c != nil {
			c.Output = r.long(e.Text)
			delete(r.unread, key)
		}
	case *journal.Difference:
		r.say(a, "Differs from the recording", e.What)
	case *journal.Changes:
		if e.Added+e.Changed+e.Deleted > 0 {
			r.say(a, "Changes", fmt.Sprintf("%d added, %d changed, %d deleted (%s)", e.Added, e.Changed, e.Deleted, e.Fate))
		}
		r.say(a, "In conflict", strings.Join(e.Conflicts, "\n"))
		r.say(a, "Changed, and run by tools on the host", strings.Join(e.Executed, "\n"))
	case *journal.TurnEnd:
		r.say(a, "Answer", e.Answer)
		r.say(a, "Error", e.Error)
	case *journal.AgentEnd:
		a.Status, a.To, a.Usage, a.Answer, a.Error = line(string(e.Status)), e.Time, e.Usage, r.long(e.Answer), r.long(e.Error)
	case *journal.MapTask:
		// A task that went well can still fail to merge.
		if e.Final && e.Status != journal.StatusOK {
			a.Status, a.Error = line(string(e.Status)), r.long(e.Error)
		}
	}
}

func (r *reader) say(a *Agent, label, text string) {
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
		Class: unfinished, Result: "no end on record", Span: Span{From: e.Time},
	}
	if c.Line != e.Command {
		c.Script = r.long(e.Command)
	}
	a.Entries = append(a.Entries, &Entry{Command: c})
	if a.Task == "" {
		a.Task = c.Line
	}
	if e.Decision == journal.DecisionRefused {
		c.Class, c.Result, c.To = "refused", "refused", e.Time
		return
	}
	// A service has the call of the command that started it, but not its result.
	if r.running[[2]string{e.Agent, e.Service}] = c; e.Service == "" {
		r.unread[[2]string{e.Agent, e.Call}] = c
	}
}

func (r *reader) endCommand(e *journal.CommandEnd) {
	key := [2]string{e.Agent, e.Service}
	c := r.running[key]
	if c == nil {
		return
	}
	delete(r.running, key)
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
	// The model's result follows, unless the output is logged in full.
	if c.Output = r.long(e.Output); e.Output != "" && e.Service == "" {
		delete(r.unread, [2]string{e.Agent, e.Call})
	}
}

// finish ends what is still open, and puts the agents in order.
func (r *reader) finish() {
	root := r.agents[journal.Root]
	root.Status, r.Title = r.Status, cmp.Or(root.Task, r.Kind)
	for _, c := range r.running {
		c.To = r.Last
	}
	var list func(*Agent)
	list = func(a *Agent) {
		a.Status, a.To = cmp.Or(a.Status, unfinished), cmp.Or(a.To, r.Last)
		r.Agents = append(r.Agents, a)
		for _, child := range a.children {
			list(child)
		}
	}
	list(root)
	if r.leftOut > 0 {
		r.note("The page is full, and leaves out later events. `nestbox log` lists every command.")
	}
	if r.full() {
		r.note(fmt.Sprintf("The page is large, so later texts are cut to %d characters. The journal has them.", shortText))
	}
}
