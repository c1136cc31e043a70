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
	// Unreadable counts the lines that were passed over.
	Unreadable int `json:"unreadable"`
}

// Read returns what can be read of a journal, with the commands in the order of their decisions. It passes over
// damaged lines, and returns what it has with an error too. It does not check the chain.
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
	var commands tracker
	var records []*Record
	for lines := bufio.NewReader(file); err == nil; {
		var line []byte
		line, err = textfile.ReadLine(lines, textfile.MaxRecord)
		if event, damage := journal.Decode(line); damage == nil {
			summary.add(event)
			if record := commands.follow(event); record != nil {
				if record.Type == TypeDecision {
					records = append(records, record)
				}
				record.Type = TypeCommand
			}
		} else if len(line) > 0 && (err == nil || !live) {
			summary.Unreadable++
		}
	}
	if errors.Is(err, textfile.ErrLongLine) {
		return summary, records, fmt.Errorf("cannot read the journal: %w; give a run's events.jsonl", err)
	} else if !errors.Is(err, io.EOF) {
		return summary, records, fmt.Errorf("cannot read the journal: %w", err)
	}
	return summary, records, nil
}

// Live reports whether a run is still writing an open journal. A pipe is not opened again, since that could block.
func Live(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && journal.Live(file.Name())
}

func (s *Summary) add(event journal.Event) {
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
		if s.Task = cmp.Or(s.Task, e.Intent, e.Command); e.Decision == journal.DecisionRefused {
			s.Refused++
		} else {
			s.Commands++
		}
	case *journal.RunEnd:
		s.Status, s.Tokens = string(e.Status), e.Usage.TotalTokens
	}
}
