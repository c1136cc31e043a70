package conversation

import (
	"context"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
)

// SetModel has another model go on with the conversation. Subagents follow, unless they have a model of their own.
func (c *Conversation) SetModel(m run.Model) {
	defer c.refresh()
	if s := c.chat.Supervisor; s.Model.Info.Name == c.chat.Model().Info.Name {
		s.Model = m
	}
	c.chat.SetModel(m)
	c.log.Record(journal.Root, &journal.Setting{Name: journal.SettingModel, Value: m.Info.Name})
}

// Allow lets commands reach what a rule of --allow-host names, for the rest of the run.
func (c *Conversation) Allow(rule string) error {
	if err := c.chat.Supervisor.Executor.Proxies.Allow(c.chat.Root.Agent, rule); err != nil {
		return run.WithKind(run.ErrOptions, err)
	}
	c.log.Record(journal.Root, &journal.Setting{Name: journal.SettingAllowHost, Value: rule})
	c.chat.Tell(&journal.Note{Text: "[The user has allowed your commands to reach " + rule + " over the network.]"})
	return nil
}

// Until makes a command the check of the turns to come. An empty one leaves them without.
func (c *Conversation) Until(command string) error {
	defer c.refresh()
	check := c.chat.Check
	check.Until = command
	if command == "" {
		check.Timeout, check.Attempts, check.Pick = 0, 0, ""
		if check.Schema == "" {
			check.Tries = 0
		}
	}
	if err := check.Validate(); err != nil {
		return run.WithKind(run.ErrOptions, err)
	}
	c.chat.Check = check
	c.log.Record(journal.Root, &journal.Setting{Name: journal.SettingUntil, Value: command, Check: check.Record()})
	c.checkNote = "[The user has removed the command that checked your results.]"
	if command != "" {
		c.checkNote = "[The user has set a new check. " + strings.TrimSpace(check.Instructions()) + "]"
	}
	c.chat.Tell(&journal.Note{Text: c.checkNote})
	return nil
}

// tellDir tells the model where its shell is, unless that is where it believes.
func (c *Conversation) tellDir(believed string) {
	if dir := c.chat.Root.Agent.Shell.Dir; dir != believed {
		c.chat.Tell(&journal.Note{Text: "[Your next command starts in " + dir + "]"})
	}
}

// restate tells the model what a new history lacks: where its shell is, and a check that has changed.
func (c *Conversation) restate(believedDir string) {
	c.tellDir(believedDir)
	if c.checkNote != "" {
		c.chat.Tell(&journal.Note{Text: c.checkNote})
	}
}

// Compact replaces the conversation with the model's summary of it.
func (c *Conversation) Compact(ctx context.Context, focus string) error {
	defer c.refresh()
	c.beginCounting()
	return c.chat.Do(ctx, func() error {
		err := c.chat.Compact(ctx, focus)
		if err == nil {
			c.restate(c.firstDir)
		}
		return err
	})
}

// Clear has the model forget the conversation.
func (c *Conversation) Clear(ctx context.Context) error {
	defer c.refresh()
	return c.chat.Do(ctx, func() error {
		defer c.restate(c.firstDir)
		return c.chat.Replace(journal.HistoryCleared, nil, nil, "")
	})
}
