package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

// tree is a run in which each worker runs `echo hi` some times. Without subagents the root is the one worker.
type tree struct {
	files, subagents, commands int
	think                      time.Duration
	flags                      []string
	// env holds further variables for nestbox.
	env []string
	// suffix follows the command.
	suffix string
	// beforeAnswer, if set, is called when a worker has had its last result.
	beforeAnswer func()

	mu sync.Mutex
	// replied is when each worker got its last command, and waits the time from that to its next request.
	replied map[string]time.Time
	waits   series
	// first is the time of the first request of a worker.
	first time.Time
}

const rootTask = "start the workers"

// grow runs the tree, and fails unless every command of every worker has printed hi.
func (b *bench) grow(t *tree) (outcome, error) {
	t.replied = map[string]time.Time{}
	args := append([]string{
		"run", "--no-stdin", "--max-steps", strconv.Itoa(t.commands + 100), "--max-tokens", "off", rootTask,
	}, t.flags...)
	defer func(env []string) { b.env = env }(b.env)
	b.env = slices.Concat(b.env, t.env)
	out, err := b.nestbox(t.files, t.reply, args...)
	workers := max(t.subagents, 1)
	if err == nil && (strings.Count(out.stdout, "done") != workers || len(t.waits) != workers*t.commands) {
		err = fmt.Errorf("not every worker has finished: %s", out.stdout)
	}
	return out, err
}

func (t *tree) reply(c scripted.Conversation) scripted.Turn {
	switch {
	case c.Task != rootTask || t.subagents == 0:
		return t.work(c)
	case c.Step == 0:
		// More at once would be over the default limit on processes.
		return scripted.Bash(fmt.Sprintf(`seq %d | xargs -P 200 -I{} agent "worker {}"`, t.subagents))
	}
	return scripted.Answer(c.Results[0])
}

func (t *tree) work(c scripted.Conversation) scripted.Turn {
	now := time.Now()
	t.mu.Lock()
	if t.first.IsZero() {
		t.first = now
	}
	if c.Step > 0 {
		t.waits.addMS(now.Sub(t.replied[c.Task]))
	}
	t.mu.Unlock()
	if c.Step > 0 && c.Results[c.Step-1] != "hi\n" {
		return scripted.Turn{Status: http.StatusBadRequest, Text: "echo hi gave " + c.Results[c.Step-1]}
	}
	time.Sleep(t.think)
	if c.Step == t.commands {
		if t.beforeAnswer != nil {
			t.beforeAnswer()
		}
		return scripted.Answer("done")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replied[c.Task] = time.Now()
	return scripted.Bash("echo hi" + t.suffix)
}
