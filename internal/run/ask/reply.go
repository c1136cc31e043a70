// Package ask holds the parts of `nestbox ask` that need no sandbox: the prompts, the parser of a model's reply, the
// memory of a conversation, piped input, and saved commands.
package ask

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Proposal is a command with what its author says of it. Nothing in it is trusted.
type Proposal struct {
	Intent string `json:"intent"`
	// Command is empty when the model sees none that would help.
	Command     string `json:"command"`
	Risk        string `json:"risk_level"`
	Explanation string `json:"explanation"`
	// Host says that the request is about the machine, which the sandbox cannot see.
	Host bool `json:"host,omitempty"`
}

// maxCandidates bounds the work on a reply that is full of braces.
const maxCandidates = 200

// Parse finds the proposal among code fences and prose. Of several it takes the last, since drafts come first.
func Parse(reply string) (Proposal, error) {
	var found *Proposal
	for range maxCandidates {
		start := strings.IndexByte(reply, '{')
		if start < 0 {
			break
		}
		p, length := decode(reply[start:])
		if p != nil {
			found = p
		}
		reply = reply[start+length:]
	}
	if found == nil {
		return Proposal{}, errors.New(`the reply has no valid JSON object with a "command" string`)
	}
	return *found, nil
}

// decode returns the proposal that text begins with, if any, and how many bytes to pass over.
func decode(text string) (*Proposal, int) {
	var fields map[string]json.RawMessage
	decoder := json.NewDecoder(strings.NewReader(text))
	var p Proposal
	if decoder.Decode(&fields) != nil || json.Unmarshal(fields["command"], &p.Command) != nil {
		return nil, 1
	}
	// Small models get the types wrong, which is no reason to lose a good command.
	field := func(name string) string {
		var value string
		if json.Unmarshal(fields[name], &value) != nil {
			value = string(fields[name])
		}
		return strings.TrimSpace(value)
	}
	p.Command, p.Intent, p.Explanation = strings.TrimSpace(p.Command), field("intent"), field("explanation")
	p.Risk, p.Host = riskName(field("risk_level")), strings.EqualFold(field("host"), "true")
	return &p, int(decoder.InputOffset())
}

// riskName also knows the words of a model that translates the tier with the rest of its answer.
func riskName(word string) string {
	switch word = strings.TrimSuffix(strings.ToLower(word), "风险"); word {
	case "低":
		return "low"
	case "中", "中等", "moderate":
		return "medium"
	case "高", "critical":
		return "high"
	}
	return word
}

// Check refuses a command that a shell cannot take, or one of more than limit characters if limit is positive.
func (p Proposal) Check(limit int) error {
	if strings.ContainsRune(p.Command, 0) {
		return errors.New("the command holds a NUL character")
	}
	if length := utf8.RuneCountInString(p.Command); limit > 0 && length > limit {
		return fmt.Errorf("the command has %d characters, and the limit is %d", length, limit)
	}
	return nil
}
