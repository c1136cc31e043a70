package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/history"
	"github.com/nestbox/nestbox/internal/model/loosejson"
)

// blockOverhead is counted for each block, so that a stream of empty ones meets the limit on a reply's size too.
const blockOverhead = 256

// decoder implements model.Decoder.
type decoder struct {
	settings settings
	// history is the conversation that the reply continues.
	history []agent.Message
	onText  func(string)

	blocks   []*partialBlock
	usage    usage
	stop     stop
	progress model.Progress
}

type partialBlock struct {
	index int
	start piece
	// content is the text, the thinking or the call's input.
	content, signature strings.Builder
}

// input returns a call's arguments. One that has none streams none.
func (b *partialBlock) input() string {
	return cmp.Or(b.content.String(), string(b.start.Input), "{}")
}

func (d *decoder) Add(e model.Event) (last bool, err error) {
	var next event
	if err := json.Unmarshal(e.Data, &next); err != nil {
		return false, model.UnreadableError(e.Data, err, d.progress.Begun)
	}
	if next.Type == "error" || loosejson.Present(next.Error) {
		return false, model.ReportedError(e.Data)
	}
	switch next.Type {
	case "message":
		d.addReply(next.reply)
		return true, nil
	case "message_start":
		if err := json.Unmarshal(next.Message, &next.reply); err != nil {
			return false, model.UnreadableError(e.Data, err, d.progress.Begun)
		}
		d.addReply(next.reply)
	case "content_block_start":
		d.startBlock(next.Index, next.Block)
	case "content_block_delta":
		for _, b := range slices.Backward(d.blocks) {
			if b.index == next.Index {
				d.extend(b, next.Delta.piece)
				return false, nil
			}
		}
		return false, model.UnreadableError(e.Data, errors.New("its block has not started"), d.progress.Begun)
	case "message_delta":
		d.stop = cmp.Or(next.Delta.stop, d.stop)
		d.usage.update(next.Usage)
	case "message_stop":
		return true, nil
	case "":
		return false, model.UnreadableError(e.Data, errors.New("it is not of the Messages API"), d.progress.Begun)
	}
	return false, nil
}

func (d *decoder) addReply(r reply) {
	d.progress.Begun, d.stop = true, r.stop
	d.usage.update(r.Usage)
	for i, whole := range r.Content {
		d.startBlock(i, whole)
	}
}

func (d *decoder) startBlock(index int, start piece) {
	b := &partialBlock{index: index, start: start}
	d.blocks = append(d.blocks, b)
	d.progress.Begun = true
	d.progress.Written += len(start.Name) + len(start.Input)
	d.progress.Opaque += blockOverhead + len(start.Type) + len(start.ID) + len(start.Data)
	if start.Type == callBlock {
		d.progress.Calls++
	}
	d.extend(b, start)
}

func (d *decoder) extend(b *partialBlock, p piece) {
	added := p.Text + p.Thinking + p.PartialInput
	b.content.WriteString(added)
	b.signature.WriteString(p.Signature)
	d.progress.Written += len(added)
	d.progress.Opaque += len(p.Signature)
	if b.start.Type == textBlock && added != "" && d.onText != nil {
		d.onText(added)
	}
}

// End takes a reply that has its stop reason, even if the event after that is lost.
func (d *decoder) End(brokeOff error) error {
	switch reason := d.stop.Reason; {
	case reason == "" && (d.progress.Begun || brokeOff != nil):
		return cmp.Or(brokeOff, model.ErrBrokeOff)
	case reason == "refusal":
		return model.RefusedError(d.stop.Details.Explanation)
	case reason == "model_context_window_exceeded" && d.progress.Written == 0:
		return model.WindowFullError(reason)
	}
	return nil
}

func (d *decoder) Progress() model.Progress {
	progress := d.progress
	progress.Usage, progress.HourWrites = d.usage.total(), d.usage.Writes.Hour
	if d.stop.Reason == "" {
		// The count at the start of a stream says nothing of what was written before it broke off.
		progress.Usage.CompletionTokens = 0
	}
	return progress
}

// Message passes over the blocks of the provider's own tools, and any that it does not know.
func (d *decoder) Message() (message agent.Message, cut bool) {
	var text, reasoning strings.Builder
	var calls []agent.Call
	var kept []block
	ids := history.CallIDsOf(d.history)
	for _, b := range d.blocks {
		content := b.content.String()
		switch b.start.Type {
		case textBlock:
			text.WriteString(content)
			kept = append(kept, block{Type: textBlock, Text: content})
		case thinkingBlock:
			reasoning.WriteString(content)
			// Thinking that was cut short has no signature, and cannot be sent back.
			if b.signature.Len() > 0 {
				kept = append(kept, block{Type: thinkingBlock, Thinking: &content, Signature: b.signature.String()})
			}
		case redactedBlock:
			kept = append(kept, block{Type: redactedBlock, Data: b.start.Data})
		case callBlock:
			calls = append(calls, agent.Call{ID: ids.Take(b.start.ID), Name: b.start.Name, Arguments: b.input()})
			kept = append(kept, block{Type: callBlock})
		}
	}
	// A paused turn goes on as a cut one does, and a reason that we do not know is no proof that a reply is whole.
	cut = !slices.Contains([]string{"end_turn", "tool_use", "stop_sequence"}, d.stop.Reason)
	return agent.Message{
		Role: agent.RoleAssistant, Text: text.String(), Reasoning: reasoning.String(),
		Calls: calls, Opaque: d.settings.store(kept),
	}, cut
}
