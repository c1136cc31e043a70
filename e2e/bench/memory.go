package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

func (b *bench) memory() error {
	heading("Memory")
	out, err := b.allAlive(200)
	if err != nil {
		return err
	}
	b.atMost("host's peak RSS, 200 subagents at once, MB", out.peakMB, 300)
	return b.idleGuest()
}

// thousandSubagents keeps 200 waiting, and leaves it to nestbox how many work at once.
func (b *bench) thousandSubagents() error {
	heading("1,000 subagents that answer at once; whole process")
	out, err := b.grow(&tree{files: smallWorkspace, subagents: 1000, flags: []string{"--max-agents", "1000"}})
	if err != nil {
		return err
	}
	show("time, s", out.took.Seconds())
	show("host's CPU, s", out.cpu.Seconds())
	b.atMost("host's peak RSS, MB", out.peakMB, 300)
	return nil
}

// allAlive lets no subagent answer before all have run their command.
func (b *bench) allAlive(subagents int) (outcome, error) {
	var waiting atomic.Int64
	var apart atomic.Bool
	all := make(chan struct{})
	out, err := b.grow(&tree{
		files: smallWorkspace, subagents: subagents, commands: 1,
		flags: []string{"--parallel", strconv.Itoa(subagents)},
		beforeAnswer: func() {
			if waiting.Add(1) == int64(subagents) {
				close(all)
			}
			select {
			case <-all:
			case <-time.After(5 * time.Minute):
				apart.Store(true)
			}
		},
	})
	if err == nil && apart.Load() {
		err = errors.New("the subagents were never all alive at once")
	}
	return out, err
}

// idleGuest looks at the container that waits while the model thinks.
func (b *bench) idleGuest() error {
	var status string
	var statusErr error
	_, err := b.grow(&tree{files: smallWorkspace, think: time.Second, beforeAnswer: func() {
		status, statusErr = b.output("sh", "-ec", `for id in $(docker ps --quiet --filter "volume=$0"); do
			for pid in $(docker top $id -o pid | tail -n +2); do cat /proc/$pid/smaps_rollup; done; done`,
			b.workspaces[smallWorkspace])
	}})
	if err = errors.Join(err, statusErr); err != nil {
		return err
	}
	var rss, anonymous float64
	for line := range strings.Lines(status) {
		var kib float64
		if _, err := fmt.Sscanf(line, "Rss: %f", &kib); err == nil {
			rss += kib * 1024 / 1e6
		} else if _, err := fmt.Sscanf(line, "Anonymous: %f", &kib); err == nil {
			anonymous += kib * 1024 / 1e6
		}
	}
	if rss == 0 {
		return errors.New("no container was waiting")
	}
	b.atMost("RSS of an idle guest and its shell, MB", rss, 15)
	show("  of which no other container shares, MB", anonymous)
	return nil
}

// scale compares each size with ten times as much. Each workspace is new to nestbox, so its first snapshot counts.
func (b *bench) scale() error {
	heading("Ten times the work; whole process")
	for _, pair := range []struct {
		name         string
		small, large *tree
	}{
		{
			"10 and 100 subagents",
			&tree{files: smallWorkspace, commands: 1, subagents: 10},
			&tree{files: smallWorkspace, commands: 1, subagents: 100},
		},
		{"5,000 and 50,000 files", &tree{files: 5000, commands: 3}, &tree{files: 50_000, commands: 3}},
	} {
		small, err := b.grow(pair.small)
		if err != nil {
			return err
		}
		large, err := b.grow(pair.large)
		if err != nil {
			return err
		}
		fmt.Printf("  %s: %.1f and %.1f s, %.0f and %.0f MB\n",
			pair.name, small.took.Seconds(), large.took.Seconds(), small.peakMB, large.peakMB)
		b.atMost("  ratio of times", large.took.Seconds()/small.took.Seconds(), 10)
		b.atMost("  ratio of peak RSS", large.peakMB/small.peakMB, 10)
	}
	return nil
}
