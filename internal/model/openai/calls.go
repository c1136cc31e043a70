package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/history"
	"github.com/nestbox/nestbox/internal/model/loosejson"
)

type callDelta struct {
	Index    int              `json:"index"`
	ID       loosejson.String `json:"id"`
	Function struct {
		Name      string           `json:"name"`
		Arguments loosejson.String `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

type partialCall struct {
	index     int
	id, name  string
	arguments partialObject
	extra     json.RawMessage
	// renamed is set when the last piece gave the name again and nothing else. If new arguments follow, that
	// piece began another call.
	renamed bool
}

func (a *assembly) addCall(piece callDelta, whole bool) {
	id, name, arguments := string(piece.ID), piece.Function.Name, string(piece.Function.Arguments)
	var call *partialCall
	if !whole {
		call = a.continued(piece)
	}
	if call != nil && strings.HasPrefix(arguments, "{") && call.arguments.complete() {
		switch {
		case name != "" || call.renamed:
			name, call = cmp.Or(name, call.name), nil
		case call.arguments.String() == "{}":
			// Some servers open a call with empty arguments, and then send the real ones.
			call.arguments = partialObject{}
		}
	}
	if call == nil {
		call = &partialCall{index: piece.Index}
		a.calls = append(a.calls, call)
	}
	call.renamed = name != "" && arguments == "" && call.arguments.Len() > 0
	a.size -= len(call.id) + len(call.name)
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	a.size += len(call.id) + len(call.name) + len(arguments)
	call.arguments.write(arguments)
	a.keepExtra(&call.extra, piece.ExtraContent)
	if name != "" || arguments != "" {
		// A finish reason that came before this piece does not show that the call is complete.
		a.finish, a.writing = "", call
	}
}

// continued returns the call that piece belongs to, or nil if it starts one. Neither the index nor the ID tells
// alone, because some servers leave them out or give every call the same.
func (a *assembly) continued(piece callDelta) *partialCall {
	id, name := string(piece.ID), piece.Function.Name
	var latest *partialCall
	for _, call := range slices.Backward(a.calls) {
		if call.index != piece.Index {
			continue
		}
		latest = cmp.Or(latest, call)
		if id != "" && id == call.id {
			latest = call
			break
		}
	}
	switch {
	case latest == nil, name == "":
	case id != "" && latest.id != "" && id != latest.id, latest.name != "" && name != latest.name:
		return nil
	}
	return latest
}

// unfinishedCall reports whether a call has arguments that are not a whole object.
func (a *assembly) unfinishedCall() bool {
	return slices.ContainsFunc(a.calls, func(c *partialCall) bool {
		return c.arguments.Len() > 0 && !c.arguments.complete()
	})
}

// finishedCalls returns the calls, each with the server's ID unless that is empty or taken. The loop skips only the
// last call of a cut reply, so the list ends at the first call that may be incomplete.
func (a *assembly) finishedCalls() []agent.Call {
	ids := history.CallIDsOf(a.history)
	var out []agent.Call
	for _, call := range a.calls {
		out = append(out, agent.Call{
			ID: ids.Take(call.id), Name: call.name, Arguments: call.arguments.String(),
			Opaque: a.settings.encodeOpaque(opaque{echo: echo{ExtraContent: call.extra}}),
		})
		// A server may have closed the arguments itself, so a call that was still being written ends the list too.
		if a.cut && (!call.arguments.complete() || call == a.writing) {
			break
		}
	}
	return out
}
