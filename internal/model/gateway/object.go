package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"slices"
)

const maxFields = 256

// members are those of a JSON object, in their order. Of a name that is repeated they hold the last value.
type members struct {
	names  []string
	values map[string]json.RawMessage
}

func readObject(at place, value json.RawMessage) (members, error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return members{}, at.refuse("must be an object")
	}
	m := members{values: map[string]json.RawMessage{}}
	for decoder.More() {
		var field json.RawMessage
		token, err := decoder.Token()
		if err = errors.Join(err, decoder.Decode(&field)); err != nil || len(m.names) == maxFields {
			return members{}, at.refuse("has too many fields")
		}
		name, _ := token.(string)
		if m.values[name] == nil {
			m.names = append(m.names, name)
		}
		m.values[name] = field
	}
	return m, nil
}

// text returns a string's value, the JSON of any other value, and "" for none.
func (m members) text(name string) (text string) {
	if json.Unmarshal(m.values[name], &text) != nil {
		return string(m.values[name])
	}
	return text
}

// check replaces each value with the result of its rule. unknown is the rule for a field that is neither known nor
// allowed by the user.
func (m members) check(at place, known fields, unknown rule) (err error) {
	for _, name := range m.names {
		check, value := known[name], m.values[name]
		switch {
		case string(value) == "null" && name == "content" && check != nil:
			// Some servers want an assistant's content even when there is none.
			continue
		case string(value) == "null":
			check = omit
		case check != nil:
		case slices.Contains(at.allowed, name):
			check = inert
		default:
			check = unknown
		}
		if m.values[name], err = check(at.field(name), value); err != nil {
			return err
		} else if m.values[name] == nil {
			delete(m.values, name)
		}
	}
	return nil
}

// checked returns the JSON of what is left after check.
func (m members) checked(at place, known fields) (json.RawMessage, error) {
	if err := m.check(at, known, at.unknown); err != nil {
		return nil, err
	}
	var kept [][]byte
	for _, name := range m.names {
		if value := m.values[name]; value != nil {
			quoted, _ := json.Marshal(name) // A string always encodes.
			kept = append(kept, slices.Concat(quoted, []byte(":"), value))
		}
	}
	return enclose('{', kept, '}'), nil
}

// enclose writes a list or an object. Unlike json.Marshal it leaves the parts as they are spelt.
func enclose(open byte, parts [][]byte, end byte) json.RawMessage {
	return slices.Concat([]byte{open}, bytes.Join(parts, []byte(",")), []byte{end})
}

// tokens yields the names and strings of valid JSON, at every depth and in their order, and "" for each other token.
func tokens(value json.RawMessage) iter.Seq[string] {
	return func(yield func(string) bool) {
		decoder := json.NewDecoder(bytes.NewReader(value))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			text, _ := token.(string)
			if !yield(text) {
				return
			}
		}
	}
}
