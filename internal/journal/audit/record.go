// Package audit turns journals into records of commands and summaries of runs.
// docs/reference/audit.md describes the formats.
package audit

import (
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

// Version is the format's version, in every record's "v".
const Version = 1

// The types of record. An Appender writes a decision and later an outcome; Read joins the two into a command.
const (
	TypeDecision = "decision"
	TypeOutcome  = "outcome"
	TypeCommand  = "command"
	// TypeMCP comes between the two, before each call that the command makes of an MCP server.
	TypeMCP = "mcp"
)

// Record is one command. Run and Seq identify it: Seq and Time are those of its decision in the journal. Step is
// the root's step that it is part of, or 0 in a run without steps.
type Record struct {
	V           int       `json:"v"`
	Type        string    `json:"type"`
	Time        time.Time `json:"time"`
	Run         string    `json:"run"`
	Seq         int       `json:"seq"`
	Step        int       `json:"step"`
	Agent       string    `json:"agent"`
	Parent      string    `json:"parent"`
	UID         int       `json:"uid"`
	User        string    `json:"user"`
	Dir         string    `json:"dir"`
	Service     string    `json:"service,omitempty"`
	Image       string    `json:"image,omitempty"`
	Phase       string    `json:"phase,omitempty"`
	Command     string    `json:"command"`
	Intent      string    `json:"intent"`
	Explanation string    `json:"explanation"`
	Tier        string    `json:"tier"`
	Reasons     []string  `json:"reasons,omitempty"`
	Decision    string    `json:"decision"`
	By          string    `json:"by"`
	Why         string    `json:"why,omitempty"`
	Always      bool      `json:"always,omitempty"`
	Confined    bool      `json:"confined,omitempty"`
	Profile     string    `json:"profile"`
	// ExitCode and DurationMS are nil unless the command is known to have ended.
	ExitCode   *int       `json:"exit_code"`
	DurationMS *int64     `json:"duration_ms"`
	Container  string     `json:"container"`
	Limits     []string   `json:"limits,omitempty"`
	Error      string     `json:"error,omitempty"`
	Output     string     `json:"output,omitempty"`
	MCP        []*MCPCall `json:"mcp,omitempty"`

	// Only Read sets Requests. MoreRequests counts those that it has left out.
	Requests     []Request `json:"requests,omitempty"`
	MoreRequests int       `json:"more_requests,omitempty"`
}

// newRecord returns the record of the decision on a command of the tree's run.
func newRecord(recordType string, tree *transcript.Tree, e *journal.CommandStart) *Record {
	r := &Record{
		V: Version, Type: recordType, Time: e.Time, Run: e.Run, Seq: e.Seq, Agent: e.Agent, Parent: e.Parent,
		UID: e.UID, User: e.User, Dir: e.Dir, Service: e.Service, Image: e.Image, Command: e.Command,
		Intent: e.Intent, Explanation: e.Explanation, Tier: e.Tier, Reasons: e.Reasons,
		Decision: e.Decision, By: e.By, Why: e.Why, Confined: e.Confined, Profile: e.Profile,
		Step: tree.Step, Phase: e.Phase, Always: e.Always,
	}
	if r.Profile == "" && tree.Start != nil {
		r.Profile = tree.Start.Policy.Profile
	}
	return r
}

func (r *Record) setOutcome(e *journal.CommandEnd) {
	r.ExitCode, r.DurationMS = &e.ExitCode, &e.DurationMS
	r.Container, r.Limits, r.Error, r.Output = e.Container, e.Limits, e.Error, e.Output
}
