package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

const predictionsFile, predictionFile, instancesDir = "predictions.jsonl", "prediction.json", "instances"

// prediction is a line of the predictions file. The harness reads the first three fields, and ignores the others.
type prediction struct {
	ID      string         `json:"instance_id"`
	Model   string         `json:"model_name_or_path"`
	Patch   string         `json:"model_patch"`
	Version int            `json:"v"`
	Status  journal.Status `json:"status"`
	// Usage is that of all the Attempts.
	Usage    agent.Usage `json:"usage"`
	Attempts int         `json:"attempts"`
}

// results is the output directory. Each instance has a directory in it, with the journal of every attempt and, once
// it is done, its prediction.
type results struct {
	dir  string
	lock *os.File
}

func openResults(dir string) (results, error) {
	if err := os.MkdirAll(filepath.Join(dir, instancesDir), 0o777); err != nil {
		return results{}, err
	}
	// nestbox mounts a workspace at its real path.
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return results{}, err
	}
	lock, err := os.Open(filepath.Join(dir, instancesDir))
	if err != nil {
		return results{}, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return results{}, fmt.Errorf("cannot lock %s (%w); wait for the run that uses it to end", dir, err)
	}
	return results{dir: dir, lock: lock}, nil
}

func (r results) dirOf(id string) string { return filepath.Join(r.dir, instancesDir, id) }

func (r results) has(id string) bool {
	_, err := os.Stat(filepath.Join(r.dirOf(id), predictionFile))
	return err == nil
}

func (r results) store(p prediction) error {
	p.Version = 1
	line, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(r.dirOf(p.ID), predictionFile), append(line, '\n'), 0o666)
}

// gather writes the predictions file, from this run and the earlier ones.
func (r results) gather() error {
	entries, err := os.ReadDir(filepath.Join(r.dir, instancesDir))
	if err != nil {
		return err
	}
	var all []byte
	for _, entry := range entries {
		line, err := os.ReadFile(filepath.Join(r.dirOf(entry.Name()), predictionFile))
		if err != nil && entry.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		all = append(all, line...)
	}
	return renameio.WriteFile(filepath.Join(r.dir, predictionsFile), all, 0o666)
}

func (r results) journal(id string, number int) string {
	return filepath.Join(r.dirOf(id), fmt.Sprintf("attempt-%d.jsonl", number))
}

func (r results) nextJournal(id string) string {
	_, attempts := r.spent(id)
	return r.journal(id, attempts+1)
}

// spent returns the usage of an instance's attempts. A nestbox that left an empty journal made none.
func (r results) spent(id string) (usage agent.Usage, attempts int) {
	for ; ; attempts++ {
		path := r.journal(id, attempts+1)
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			return usage, attempts
		}
		usage = usage.Plus(readAttempt(path).usage)
	}
}

// total returns how many of the instances have a prediction, and the usage of them all.
func (r results) total(instances []instance) (done int, usage agent.Usage) {
	for _, in := range instances {
		spent, _ := r.spent(in.ID)
		usage = usage.Plus(spent)
		if r.has(in.ID) {
			done++
		}
	}
	return done, usage
}

// attempt is what a journal says of one run.
type attempt struct {
	model string
	usage agent.Usage
	// end is nil if nestbox was killed.
	end *journal.RunEnd
}

// readAttempt reads as much of a journal as it can.
func readAttempt(path string) attempt {
	var a attempt
	file, err := os.Open(path)
	if err != nil {
		return a
	}
	defer file.Close()
	for event, err := range journal.Events(file) {
		if err != nil {
			break
		}
		switch e := event.(type) {
		case *journal.RunStart:
			a.model = e.Model
		case *journal.ModelReply:
			a.usage = a.usage.Plus(e.Usage)
		case *journal.RunEnd:
			a.end, a.usage = e, e.Usage
		}
	}
	return a
}

func describe(u agent.Usage) string {
	cost := "no known cost"
	if u.Priced {
		cost = fmt.Sprintf("cost %.4f", u.Cost)
	}
	return fmt.Sprintf("%d tokens (%d cached), %s", u.TotalTokens, u.CachedTokens, cost)
}
