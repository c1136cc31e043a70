package agent

import (
	"errors"
	"fmt"
	"slices"
)

// CutNotice is the text of the user message that follows a reply that was cut and holds no call. It is no task.
const CutNotice = "[Your reply reached its length limit. Go on from exactly where it ended, and repeat nothing. " +
	"If you were still thinking, think less and act.]"

// maxCuts is how many replies in a row may be cut.
const maxCuts = 4

// ErrCut stops an agent whose model does not finish a reply within the limit on its length.
var ErrCut = errors.New("the model's reply was cut at its length limit")

// Answer returns the text that a history ends with: that of the last reply, after the cut replies that it continues.
func Answer(history []Message) string {
	text := ""
	for i, m := range slices.Backward(history) {
		if !m.isCutNotice() && m.Role == RoleAssistant && (i == len(history)-1 || history[i+1].isCutNotice()) {
			text = m.Text + text
		} else if !m.isCutNotice() {
			break
		}
	}
	return text
}

func (m Message) isCutNotice() bool { return m.Role == RoleUser && m.Text == CutNotice }

// cuts follows the replies of one Run that were cut.
type cuts struct {
	// answer is the newest reply's text, after that of the replies that it continues. The history may have lost those.
	answer string
	inARow int
}

// add takes the reply to a history.
func (c *cuts) add(history []Message, reply Reply) {
	if len(history) == 0 || !history[len(history)-1].isCutNotice() {
		c.answer = ""
	}
	c.answer += reply.Message.Text
	c.inARow++
	// The calls before the last one are whole, so such a reply gets work done.
	if !reply.Cut || len(reply.Message.Calls) > 1 {
		c.inARow = 0
	}
}

func (c *cuts) check() error {
	if c.inARow < maxCuts {
		return nil
	}
	return cutError{c.inARow}
}

// cutError is ErrCut with what the user can do about it.
type cutError struct{ inARow int }

func (e cutError) Error() string {
	return fmt.Sprintf("%v %d times in a row; %s", ErrCut, e.inARow, e.Remedy())
}
func (cutError) Remedy() string {
	return "raise --reply-tokens, lower --effort, or ask for less at once"
}
func (cutError) Unwrap() error { return ErrCut }
