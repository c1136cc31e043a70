package acp

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/internal/base/plaintext"
)

const (
	// pace is how long streamed text and output are gathered, so that an editor is not sent a message for each token.
	pace = 50 * time.Millisecond
	// maxTail bounds what is shown of a command that still runs.
	maxTail = 4 << 10
)

// feed sends the updates of one session, in order. It holds them back until open.
type feed struct {
	editor editor

	// sending guards session and held, and is taken before mu.
	sending sync.Mutex
	session sdk.SessionId
	held    []sdk.SessionUpdate

	mu   sync.Mutex
	text strings.Builder
	// tails holds the end of the output of each running call, and grown those that the editor has not seen.
	tails map[sdk.ToolCallId]string
	grown map[sdk.ToolCallId]bool
	due   bool
}

func newFeed(e editor) *feed {
	return &feed{editor: e, tails: map[sdk.ToolCallId]string{}, grown: map[sdk.ToolCallId]bool{}}
}

// open sends first, and then what was held back.
func (f *feed) open(session sdk.SessionId, first ...sdk.SessionUpdate) {
	f.sending.Lock()
	defer f.sending.Unlock()
	updates := slices.Concat(first, f.held)
	f.session, f.held = session, nil
	f.deliver(updates)
}

func (f *feed) opened() (sdk.SessionId, bool) {
	f.sending.Lock()
	defer f.sending.Unlock()
	return f.session, f.session != ""
}

// send sends what has been gathered, and then the updates.
func (f *feed) send(updates ...sdk.SessionUpdate) {
	f.sending.Lock()
	defer f.sending.Unlock()
	f.deliver(append(f.gathered(), updates...))
}

func (f *feed) deliver(updates []sdk.SessionUpdate) {
	if f.session == "" {
		f.held = append(f.held, updates...)
		return
	}
	for _, update := range updates {
		// This fails only once the editor has left, which ends the run.
		_ = f.editor.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: f.session, Update: update})
	}
}

func (f *feed) gathered() (updates []sdk.SessionUpdate) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.text.Len() > 0 {
		updates = append(updates, sdk.UpdateAgentMessageText(f.text.String()))
	}
	for call := range f.grown {
		updates = append(updates, sdk.UpdateToolCall(call, sdk.WithUpdateContent(output(f.tails[call]))))
	}
	f.text.Reset()
	clear(f.grown)
	f.due = false
	return updates
}

// stream adds to the agent's message. It does not wait for the editor.
func (f *feed) stream(delta string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.text.WriteString(delta)
	f.schedule()
}

// grow adds to the output of a call. It does not wait for the editor.
func (f *feed) grow(call sdk.ToolCallId, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	tail := f.tails[call] + text[max(0, len(text)-maxTail):]
	f.tails[call], f.grown[call] = tail[max(0, len(tail)-maxTail):], true
	f.schedule()
}

// finish ends a call, whose whole result takes the place of its last lines.
func (f *feed) finish(call sdk.ToolCallId, ok bool, result string) {
	f.mu.Lock()
	delete(f.tails, call)
	delete(f.grown, call)
	f.mu.Unlock()
	f.send(sdk.UpdateToolCall(call, sdk.WithUpdateStatus(status(ok)), sdk.WithUpdateContent(output(result))))
}

func (f *feed) schedule() {
	if !f.due {
		f.due = true
		time.AfterFunc(pace, func() { f.send() })
	}
}

func status(ok bool) sdk.ToolCallStatus {
	if ok {
		return sdk.ToolCallStatusCompleted
	}
	return sdk.ToolCallStatusFailed
}

func output(text string) []sdk.ToolCallContent {
	var plain strings.Builder
	w := plaintext.NewWriter(&plain)
	_, _ = w.Write([]byte(strings.ToValidUTF8(text, "")))
	_ = w.Flush()
	return []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(fenced("", plain.String())))}
}
