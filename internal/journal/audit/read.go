package audit

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

// Summary is a run at a glance.
type Summary struct {
	V         int       `json:"v"`
	Run       string    `json:"run"`
	Time      time.Time `json:"time"`
	Kind      string    `json:"kind"`
	Workspace string    `json:"workspace"`
	// Task is the first task or, without one, the first command.
	Task string `json:"task"`
	// Status is that of the run's end, or else "running" or "cut-off".
	Status string `json:"status"`
	// Commands counts those that were started.
	Commands int `json:"commands"`
	Refused  int `json:"refused"`
	Tokens   int `json:"tokens"`
	// Unreadable counts the lines that were skipped.
	Unreadable int `json:"unreadable"`
	// Reverts are the undos and rewinds of a conversation, which are steps without a command.
	Reverts []*journal.Revert `json:"-"`
}

// Read returns what can be read of a journal, with the commands in the order of their decisions. It skips
// damaged lines, and returns what it has even with an error. It does not check the chain.
func Read(path string) (Summary, []*Record, error) {
	summary := Summary{V: Version, Status: string(journal.CutOff)}
	file, err := os.Open(path)
	if err != nil {
		return summary, nil, fmt.Errorf("cannot read the journal: %w", err)
	}
	defer file.Close()
	live := Live(file)
	if live {
		summary.Status = string(journal.Running)
	}
	r := &reader{
		tree: transcript.NewTree(), running: map[*journal.CommandStart]*Record{}, calls: map[int]*MCPCall{},
		summary: summary,
	}
	for lines := bufio.NewReader(file); err == nil; {
		var line []byte
		line, err = textfile.ReadLine(lines, textfile.MaxRecord)
		if event, damage := journal.Decode(line); damage == nil {
			r.add(event)
		} else if len(line) > 0 && (err == nil || !live) {
			// The unfinished last line of a live run is no damage.
			r.summary.Unreadable++
		}
	}
	if errors.Is(err, textfile.ErrLongLine) {
		return r.summary, r.records, fmt.Errorf("cannot read the journal: %w; give a run's events.jsonl", err)
	} else if !errors.Is(err, io.EOF) {
		return r.summary, r.records, fmt.Errorf("cannot read the journal: %w", err)
	}
	return r.summary, r.records, nil
}

// Live reports whether a run is still writing an open journal. A pipe is not opened again, since that could block.
func Live(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && journal.Live(file.Name())
}

// reader collects a journal's summary and records.
type reader struct {
	tree    *transcript.Tree
	summary Summary
	records []*Record
	// running holds the records that have no outcome yet.
	running map[*journal.CommandStart]*Record
	// calls holds the MCP calls that have no result yet, by their ids.
	calls map[int]*MCPCall
}

func (r *reader) add(event journal.Event) {
	at, s := r.tree.Add(event), &r.summary
	s.Commands, s.Refused = r.tree.Commands, r.tree.Refused
	if s.Run == "" {
		s.Run, s.Time = event.Head().Run, event.Head().Time
	}
	switch e := event.(type) {
	case *journal.RunStart:
		s.Kind, s.Workspace = e.Kind, e.Workspace
	case *journal.TurnStart:
		s.Task = cmp.Or(s.Task, e.Task)
	case *journal.MapStart:
		if len(e.Tasks) > 0 {
			s.Task = cmp.Or(s.Task, e.Tasks[0])
		}
	case *journal.AskRequest:
		s.Task = cmp.Or(s.Task, e.Text)
	case *journal.CommandStart:
		if e.Service == "" && e.Phase == "" {
			s.Task = cmp.Or(s.Task, e.Intent, e.Command)
		}
		r.running[e] = newRecord(TypeCommand, r.tree, e)
		r.records = append(r.records, r.running[e])
	case *journal.Network:
		for command, record := range r.running {
			if madeBy(command, e) {
				record.addRequest(e)
			}
		}
	case *journal.CommandEnd:
		if at.Command != nil {
			r.running[at.Command].setOutcome(e)
			delete(r.running, at.Command)
		}
	case *journal.MCPCall:
		if at.Command != nil {
			r.calls[e.ID] = r.running[at.Command].addMCPCall(e)
		}
	case *journal.MCPResult:
		if call := r.calls[e.ID]; call != nil {
			call.DurationMS, call.Error = &e.DurationMS, e.Error
			delete(r.calls, e.ID)
		}
	case *journal.Revert:
		s.Reverts = append(s.Reverts, e)
	case *journal.RunEnd:
		s.Status, s.Tokens = string(e.Status), e.Usage.TotalTokens
	}
}
