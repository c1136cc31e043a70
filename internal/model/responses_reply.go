package model

import (
	"cmp"
	"encoding/json"
	"strings"
)

// responseEvent is one event of the Responses API, or a whole response that was not streamed. go-openai's own
// types drop a reasoning item's encrypted content.
type responseEvent struct {
	Type     string          `json:"type"`
	Delta    loose           `json:"delta"`
	Item     json.RawMessage `json:"item"`
	Response response        `json:"response"`
	response
}

type response struct {
	Status     loose             `json:"status"`
	Output     []json.RawMessage `json:"output"`
	Usage      *reportedUsage    `json:"usage"`
	Error      json.RawMessage   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

type outputItem struct {
	Type, ID, Status, Phase, Name string
	CallID                        loose  `json:"call_id"`
	Encrypted                     string `json:"encrypted_content"`
	Arguments                     loose
	Content, Summary              []struct{ Text, Refusal string }
}

func (i outputItem) text() string {
	var text strings.Builder
	for _, part := range append(i.Summary, i.Content...) {
		text.WriteString(part.Text + part.Refusal)
	}
	return text.String()
}

func (a *assembly) addEvent(data []byte) error {
	var event responseEvent
	if err := json.Unmarshal(data, &event); err != nil {
		return a.garbled(data, err)
	}
	if event.Type == "error" || present(event.Error) {
		a.report(event.Usage)
		return reportedError(data)
	}
	switch event.Type {
	case "":
		if event.Status == "" {
			return reportedError(data)
		}
		return a.addResponse(event.response)
	case "response.completed", "response.incomplete", "response.failed":
		event.Response.Status = cmp.Or(event.Response.Status, loose(strings.TrimPrefix(event.Type, "response.")))
		return a.addResponse(event.Response)
	case "response.output_text.delta", "response.refusal.delta":
		a.addText(string(event.Delta))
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

// addResponse takes in the final state of a response.
func (a *assembly) addResponse(r response) error {
	a.report(r.Usage)
	switch {
	case present(r.Error):
		return reportedError(r.Error)
	case r.Status != "completed" && r.Status != "incomplete":
		return &Error{what: "ended the reply with an error", Message: string(r.Status), remedy: tryAgain, retries: fewRetries}
	}
	a.begun = true
	// Some gateways leave the output out of the last event.
	if len(r.Output) > 0 {
		a.items = r.Output
	}
	streamed := a.text.phase != beforeText || a.text.held != ""
	a.opaqueSize = 0
	for _, raw := range a.items {
		var item outputItem
		if err := json.Unmarshal(raw, &item); err != nil {
			return a.garbled(raw, err)
		}
		a.opaqueSize += len(raw)
		switch {
		case item.Type == "message" && !streamed:
			a.addText(item.text())
		case item.Type == "reasoning":
			a.reasoning.WriteString(item.text())
		case item.Type == "function_call" && !a.cut:
			piece := callDelta{ID: item.CallID}
			piece.Function.Name, piece.Function.Arguments = item.Name, item.Arguments
			a.addCall(piece, true)
			a.cut = item.Status != "" && item.Status != "completed"
		}
	}
	a.cut = a.cut || r.Status == "incomplete"
	return a.end(cmp.Or(r.Incomplete.Reason, "stop"))
}
