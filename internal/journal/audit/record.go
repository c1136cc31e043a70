// Package audit turns journals into records of commands and summaries of runs. docs/reference/audit.md describes the formats.
package audit

import (
	"cmp"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
)

// Version is the format's version, in every record's "v".
const Version = 1

// The types of record. An Appender writes a decision and later an outcome; Read joins the two into a command.
const (
	TypeDecision = "decision"
	TypeOutcome  = "outcome"
	TypeCommand  = "command"
)

// Record is one command. Run and Seq identify it: Seq and Time are those of its decision in the journal.
type Record struct {
	V           int       `json:"v"`
	Type        string    `json:"type"`
	Time        time.Time `json:"time"`
	Run         string    `json:"run"`
	Seq         int       `json:"seq"`
	Agent       string    `json:"agent"`
	Parent      string    `json:"parent"`
	UID         int       `json:"uid"`
	User        string    `json:"user"`
	Dir         string    `json:"dir"`
	Service     string    `json:"service,omitempty"`
	Command     string    `json:"command"`
	Intent      string    `json:"intent"`
	Explanation string    `json:"explanation"`
	Tier        string    `json:"tier"`
	Reasons     []string  `json:"reasons,omitempty"`
	Decision    string    `json:"decision"`
	By          string    `json:"by"`
	Why         string    `json:"why,omitempty"`
	Confined    bool      `json:"confined,omitempty"`
	Profile     string    `json:"profile"`
	// ExitCode and DurationMS are nil unless the command is known to have ended.
	ExitCode   *int     `json:"exit_code"`
	DurationMS *int64   `json:"duration_ms"`
	Container  string   `json:"container"`
	Limits     []string `json:"limits,omitempty"`
	Error      string   `json:"error,omitempty"`
	Output     string   `json:"output,omitempty"`
}

// tracker pairs the end of each command of one run with its start. The zero value is ready.
type tracker struct {
	profile string
	open    map[caller]*Record
}

type caller struct{ agent, call, service string }

// follow returns the record that an event begins or completes, or nil.
func (t *tracker) follow(event journal.Event) *Record {
	switch e := event.(type) {
	case *journal.RunStart:
		t.profile = e.Policy.Profile
	case *journal.CommandStart:
		record := &Record{
			V: Version, Type: TypeDecision, Time: e.Time, Run: e.Run, Seq: e.Seq, Agent: e.Agent, Parent: e.Parent,
			UID: e.UID, User: e.User, Dir: e.Dir, Service: e.Service, Command: e.Command, Intent: e.Intent, Explanation: e.Explanation,
			Tier: e.Tier, Reasons: e.Reasons, Decision: e.Decision, By: e.By, Why: e.Why, Confined: e.Confined,
			Profile: cmp.Or(e.Profile, t.profile),
		}
		if t.open == nil {
			t.open = map[caller]*Record{}
		}
		if e.Decision != journal.DecisionRefused {
			t.open[caller{e.Agent, e.Call, e.Service}] = record
		}
		return record
	case *journal.CommandEnd:
		record := t.open[caller{e.Agent, e.Call, e.Service}]
		if record == nil {
			return nil
		}
		delete(t.open, caller{e.Agent, e.Call, e.Service})
		record.Type, record.ExitCode, record.DurationMS = TypeOutcome, &e.ExitCode, &e.DurationMS
		record.Container, record.Limits, record.Error, record.Output = e.Container, e.Limits, e.Error, e.Output
		return record
	}
	return nil
}
