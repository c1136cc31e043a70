package e2e

import "testing"

// The anthropic preset wrote its released journals with Chat Completions, and now resumes them with Messages.
func TestReleasedChatResumesWithMessages(t *testing.T) {
	w := chatFixture.restoreWithEngine(t)
	w.model("task more\nthink Once more.\n$ echo resumed")
	w.command("resume", "more", "--provider", "anthropic", "--api", "messages", "--model", "claude-sonnet-5-5").
		start().exits(0).printed("resumed\n")
}
