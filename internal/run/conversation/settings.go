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
	if check.Until = command; command == "" {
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
	c.repeatCheck()
	return nil
}

// repeatCheck tells the model of the check, which a new history may lack.
func (c *Conversation) repeatCheck() {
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
			c.repeatCheck()
		}
		return err
	})
}

// Clear has the model forget the conversation.
func (c *Conversation) Clear(ctx context.Context) error {
	defer c.refresh()
	return c.chat.Do(ctx, func() error {
		defer c.repeatCheck()
		return c.chat.Replace(journal.HistoryCleared, nil, nil, "")
	})
}
