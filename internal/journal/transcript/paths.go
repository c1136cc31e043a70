package transcript

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// paths rewrites what was recorded in one workspace for another. The zero value changes nothing.
type paths struct{ from, to string }

func (p paths) move(text string) string { return movePath(text, p.from, p.to) }

func (p paths) moveAll(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = p.move(text)
	}
	return texts
}

func (p paths) state(state journal.State) journal.State {
	return journal.State{Dir: p.move(state.Dir), Env: p.moveAll(state.Env)}
}

func (p paths) message(message agent.Message) agent.Message {
	message.Text, message.Calls = p.move(message.Text), slices.Clone(message.Calls)
	for i, call := range message.Calls {
		message.Calls[i].Arguments = movePath(call.Arguments, inJSON(p.from), inJSON(p.to))
	}
	return message
}

// inJSON returns what stands between the quotes of a JSON string.
func inJSON(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	// A string always encodes.
	_ = encoder.Encode(text)
	return out.String()[1 : out.Len()-2]
}

func inName(b byte) bool {
	return b == '_' || b == '-' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' || b >= 0x80
}

// movePath replaces a directory's path wherever it is not part of a longer name.
func movePath(text, from, to string) string {
	if from == to || len(from) < 2 {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, from)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		// In a call's arguments a new line is written \n.
		joined := before != "" && inName(before[len(before)-1]) && !strings.HasSuffix(before, `\n`)
		// A full stop may end a sentence, or begin a suffix such as .old.
		if rest := strings.TrimPrefix(after, "."); joined || rest != "" && inName(rest[0]) {
			out.WriteString(from)
		} else {
			out.WriteString(to)
		}
		text = after
	}
}
