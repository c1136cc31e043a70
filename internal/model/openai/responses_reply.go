package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/loosejson"
)

// responseEvent is one event of the Responses API, or a whole response that was not streamed. go-openai's own
// types drop a reasoning item's encrypted content.
type responseEvent struct {
	Type     string           `json:"type"`
	Delta    loosejson.String `json:"delta"`
	Item     json.RawMessage  `json:"item"`
	Response response         `json:"response"`
	response
}

type response struct {
	Status     loosejson.String  `json:"status"`
	Output     []json.RawMessage `json:"output"`
	Usage      *reportedUsage    `json:"usage"`
	Error      json.RawMessage   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

type outputItem struct {
	Type, ID, Status, Phase, Name string
	CallID                        loosejson.String `json:"call_id"`
	Encrypted                     string           `json:"encrypted_content"`
	Arguments                     loosejson.String
	Content, Summary              []outputPart
}

type outputPart struct{ Text, Refusal string }

func (i outputItem) text() string {
	var text strings.Builder
	for _, part := range append(i.Summary, i.Content...) {
		text.WriteString(part.Text + part.Refusal)
	}
	return text.String()
}

func (i outputItem) refuses() bool {
	return slices.ContainsFunc(i.Content, func(part outputPart) bool { return part.Refusal != "" })
}

// commentary is the phase of a message in which the model says what it is about to do.
const commentary = "commentary"

// spoken is the text of a reply's messages.
type spoken struct{ all, commentary, final string }

func (s *spoken) add(message outputItem) {
	text := message.text()
	s.all += text
	if message.Phase == commentary {
		s.commentary += text
	} else {
		s.final += text
	}
}

// answer leaves out the commentary, unless the model said nothing else.
func (s *spoken) answer() string { return cmp.Or(s.final, s.commentary) }

// responsesDecoder reads a reply of the Responses API.
type responsesDecoder struct{ *assembly }

func (d responsesDecoder) Add(event model.Event) (last bool, err error) {
	err = d.addEvent(event.Data)
	return d.finish != "", err
}

// End does not accept the end marker in place of the response's final state.
func (d responsesDecoder) End(brokeOff error) error {
	if brokeOff == nil && d.begun && d.finish == "" {
		return model.ErrBrokeOff
	}
	return d.assembly.End(brokeOff)
}

func (a *assembly) addEvent(data []byte) error {
	var event responseEvent
	if err := json.Unmarshal(data, &event); err != nil {
		return model.UnreadableError(data, err, a.begun)
	}
	if event.Type == "error" || loosejson.Present(event.Error) {
		a.report(event.Usage)
		return model.ReportedError(data)
	}
	switch event.Type {
	case "":
		if event.Status == "" {
			return model.ReportedError(data)
		}
		return a.addResponse(event.response)
	case "response.completed", "response.incomplete", "response.failed":
		status := loosejson.String(strings.TrimPrefix(event.Type, "response."))
		event.Response.Status = cmp.Or(event.Response.Status, status)
		return a.addResponse(event.Response)
	case "response.output_item.added":
		var item outputItem
		a.inCommentary = json.Unmarshal(event.Item, &item) == nil && item.Phase == commentary
	case "response.output_text.delta":
		if a.inCommentary {
			// It is held back, since it is no part of the text if an answer follows.
			a.size += len(event.Delta)
		} else {
			a.addText(string(event.Delta))
		}
	case "response.refusal.delta":
		a.addRefusal(string(event.Delta))
	case "response.output_item.done":
		a.items = append(a.items, event.Item)
		a.opaqueSize += len(event.Item) + 1
	default:
		// Calls and reasoning are taken from the finished items. Their pieces only count towards the estimate.
		a.size += len(event.Delta)
	}
	a.begun = a.begun || strings.HasPrefix(event.Type, "response.output") || a.size > 0
	return nil
}

// addResponse reads the final state of a response.
func (a *assembly) addResponse(r response) error {
	a.report(r.Usage)
	switch {
	case loosejson.Present(r.Error):
		return model.ReportedError(r.Error)
	case r.Status != "completed" && r.Status != "incomplete":
		return model.TransientError("ended the reply with an error", string(r.Status), model.FewRetries)
	}
	a.begun = true
	// Some gateways leave the output out of the last event.
	if len(r.Output) > 0 {
		a.items = r.Output
	}
	var said spoken
	a.opaqueSize = 0
	for _, raw := range a.items {
		var item outputItem
		if err := json.Unmarshal(raw, &item); err != nil {
			return model.UnreadableError(raw, err, a.begun)
		}
		a.opaqueSize += len(raw)
		switch {
		case item.Type == "message" && item.refuses():
			a.refusal.Reset()
			a.refusal.WriteString(item.text())
		case item.Type == "message":
			said.add(item)
		case item.Type == "reasoning":
			a.reasoning.WriteString(item.text())
		case item.Type == "function_call" && !a.cut:
			piece := callDelta{ID: item.CallID}
			piece.Function.Name, piece.Function.Arguments = item.Name, item.Arguments
			a.addCall(piece, true)
			a.cut = item.Status != "" && item.Status != "completed"
		}
	}
	a.settleText(said)
	a.cut = a.cut || r.Status == "incomplete"
	return a.setFinish(cmp.Or(r.Incomplete.Reason, "stop"))
}

// settleText takes the text from the finished messages, where the deltas did not give it.
func (a *assembly) settleText(said spoken) {
	if streamed := a.text.phase != beforeText || a.text.held != ""; !streamed {
		a.addText(said.answer())
	} else if said.commentary != "" && said.final != "" {
		// A server that names the phase only at the end has had its commentary streamed as text.
		a.text = answer{}
		a.text.write(said.final)
	}
	if said.final != "" {
		a.reasoning.WriteString(said.commentary)
	}
}
