package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/orchestrator"
)

// view turns what a run does into updates. Each command, subagent, check and set of edits is a tool call.
type view struct {
	*feed
	// prefix keeps the ids of this run's tool calls apart from those that the editor has of earlier runs.
	prefix    string
	workspace string
	// review is set if the changes are made in a copy.
	review atomic.Bool

	mu    sync.Mutex
	count int
	// calls are the root's unfinished calls by the model's id, and subagents the unfinished ones by theirs.
	calls     map[string]*call
	subagents map[string]sdk.ToolCallId
}

// userCall is the model's id for a command that the user typed, which has none.
const userCall = ""

type call struct {
	id     sdk.ToolCallId
	failed bool
}

func newView(e editor, workspace string) *view {
	return &view{
		feed: newFeed(e), prefix: journal.NewID(), workspace: workspace,
		calls: map[string]*call{}, subagents: map[string]sdk.ToolCallId{},
	}
}

// Write takes one line of the journal.
func (v *view) Write(line []byte) (int, error) {
	if event, err := journal.Decode(line); err == nil {
		v.show(event)
	}
	return len(line), nil
}

func (v *view) show(event journal.Event) {
	agentID := event.Head().Agent
	switch e := event.(type) {
	case *journal.RunStart:
		if e.Policy.Review {
			v.review.Store(true)
			v.notice("this session works on a copy; once it has ended, `nestbox apply " + e.Run +
				"` brings its changes to your files")
		}
	case *journal.Notice:
		v.notice(e.Text)
	case *journal.AgentStart:
		v.startSubagent(e)
	case *journal.AgentEnd:
		v.endSubagent(e)
	case *journal.CheckResult:
		id := v.start("Check the result", sdk.ToolKindExecute)
		v.finish(id, e.Passed, strings.TrimSpace(e.Output+"\n"+e.Reason))
	case *journal.ModelReply:
		if agentID == journal.Root && !e.Summary {
			v.showReply(e.Message)
		}
	case *journal.CommandStart:
		v.startCommand(e)
	case *journal.CommandEnd:
		if e.Service == "" && (e.ExitCode != 0 || e.Error != "") {
			v.fail(agentID, e.Call)
		}
	case *journal.ToolResult:
		if agentID == journal.Root {
			v.endCall(e.Call, e.Text)
		}
	}
}

// notice shows a text of nestbox's own, as a quotation.
func (v *view) notice(text string) {
	v.send(sdk.UpdateAgentMessageText("\n\n> nestbox: " + strings.ReplaceAll(text, "\n", "\n> ") + "\n\n"))
}

func (v *view) newID() sdk.ToolCallId {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.count++
	return sdk.ToolCallId(fmt.Sprintf("%s-%d", v.prefix, v.count))
}

func (v *view) start(title string, kind sdk.ToolKind, options ...sdk.ToolCallStartOpt) sdk.ToolCallId {
	id := v.newID()
	running := []sdk.ToolCallStartOpt{sdk.WithStartKind(kind), sdk.WithStartStatus(sdk.ToolCallStatusInProgress)}
	v.send(sdk.StartToolCall(id, title, append(running, options...)...))
	return id
}

// showReply leaves out the text, which has been streamed.
func (v *view) showReply(reply agent.Message) {
	if reply.Reasoning != "" {
		v.send(sdk.UpdateAgentThoughtText(reply.Reasoning))
	}
	for _, c := range reply.Calls {
		var parsed arguments
		_ = json.Unmarshal([]byte(c.Arguments), &parsed)
		v.startCall(c.ID, cmp.Or(parsed.Command, c.Name))
	}
}

// arguments are what is shown of a call of bash.
type arguments struct {
	Command string `json:"command"`
}

func (v *view) startCall(modelID, command string) {
	id := v.start(truncate.Beginning(command), sdk.ToolKindExecute,
		sdk.WithStartStatus(sdk.ToolCallStatusPending), sdk.WithStartRawInput(arguments{command}))
	v.mu.Lock()
	defer v.mu.Unlock()
	v.calls[modelID] = &call{id: id}
}

// rootCall returns the tool call of one of the root's unfinished calls.
func (v *view) rootCall(agentID, modelID string) (sdk.ToolCallId, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if c := v.calls[modelID]; c != nil && agentID == journal.Root {
		return c.id, true
	}
	return "", false
}

func (v *view) startCommand(e *journal.CommandStart) {
	id, ok := v.rootCall(e.Agent, e.Call)
	switch {
	case !ok || e.Service != "":
	case e.Decision == journal.DecisionRefused:
		v.fail(e.Agent, e.Call)
	default:
		v.send(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	}
}

func (v *view) fail(agentID, modelID string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if c := v.calls[modelID]; c != nil && agentID == journal.Root {
		c.failed = true
	}
}

func (v *view) endCall(modelID, result string) {
	v.mu.Lock()
	c := v.calls[modelID]
	delete(v.calls, modelID)
	v.mu.Unlock()
	if c != nil {
		v.finish(c.id, !c.failed, result)
	}
}

// endTurn ends the calls that got no result, and sends what has been gathered.
func (v *view) endTurn() {
	v.mu.Lock()
	left := v.calls
	v.calls = map[string]*call{}
	v.mu.Unlock()
	for _, c := range left {
		v.finish(c.id, false, "The turn ended first.")
	}
	v.send()
}

// output shows a running command's output under its call or, for a subagent's, under the subagent.
func (v *view) output(agentID, modelID, text string) {
	id, ok := v.rootCall(agentID, modelID)
	if !ok {
		v.mu.Lock()
		id, ok = v.subagents[agentID]
		v.mu.Unlock()
	}
	if ok {
		v.grow(id, text)
	}
}

func (v *view) startSubagent(e *journal.AgentStart) {
	if e.Agent == journal.Root {
		return
	}
	id := v.start(fmt.Sprintf("Subagent %s: %s", e.Agent, truncate.Beginning(e.Task)), sdk.ToolKindThink)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.subagents[e.Agent] = id
}

func (v *view) endSubagent(e *journal.AgentEnd) {
	v.mu.Lock()
	id, ok := v.subagents[e.Agent]
	delete(v.subagents, e.Agent)
	v.mu.Unlock()
	if ok {
		v.finish(id, e.Status == journal.StatusOK, cmp.Or(e.Error, e.Answer))
	}
}

// edited shows changed files as diffs.
func (v *view) edited(changes orchestrator.Changes) {
	if len(changes.Files) == 0 {
		return
	}
	var content []sdk.ToolCallContent
	var locations []sdk.ToolCallLocation
	var names []string
	for _, file := range changes.Files {
		path := filepath.Join(v.workspace, file.Path)
		switch {
		case file.Omitted != "":
			note := fmt.Sprintf("%s was %s (%s)", file.Path, file.Status, file.Omitted)
			content = append(content, output(note)...)
		case file.Status == "added":
			content = append(content, sdk.ToolDiffContent(path, file.New))
		default:
			content = append(content, sdk.ToolDiffContent(path, file.New, file.Old))
		}
		locations, names = append(locations, sdk.ToolCallLocation{Path: path}), append(names, file.Path)
	}
	title := "Changed " + truncate.List(names)
	if v.review.Load() {
		title += " in the copy for review"
	}
	v.start(title, sdk.ToolKindEdit, sdk.WithStartStatus(sdk.ToolCallStatusCompleted),
		sdk.WithStartContent(content), sdk.WithStartLocations(locations))
}
