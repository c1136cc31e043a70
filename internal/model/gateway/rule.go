package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// These bound what a body of tiny values can cost in memory.
const (
	maxElements = 100_000
	maxFields   = 256
)

// A rule returns the value to send in the place of one that is not null, or nil to leave it out. Objects are written
// anew from what was checked, so a repeated or differently spelt name cannot mean something else to the provider.
type rule func(path string, value json.RawMessage) (json.RawMessage, error)

type fields map[string]rule

func refusal(path, why string) error {
	return fmt.Errorf("%.200s %s", strings.TrimPrefix(path, "."), why)
}

func omit(string, json.RawMessage) (json.RawMessage, error) { return nil, nil }

func stored(path string, _ json.RawMessage) (json.RawMessage, error) {
	return nil, refusal(path, "is refused, since it reads what the provider has stored; send the content itself")
}

func scalar(path string, value json.RawMessage) (json.RawMessage, error) {
	if value[0] == '{' || value[0] == '[' {
		return nil, refusal(path, "must be a string, a number or a boolean")
	}
	return value, nil
}

// oneOf takes values as JSON writes them, with strings unquoted.
func oneOf(allowed ...string) rule {
	return func(path string, value json.RawMessage) (json.RawMessage, error) {
		if !slices.Contains(allowed, strings.Trim(string(value), `"`)) {
			return nil, refusal(path, "must be one of: "+strings.Join(allowed, ", "))
		}
		return value, nil
	}
}

func dataURL(path string, value json.RawMessage) (json.RawMessage, error) {
	if !bytes.HasPrefix(value, []byte(`"data:`)) {
		return nil, refusal(path, "must be a data: URL, since the provider would fetch any other")
	}
	return value, nil
}

// verbatim passes a value of any shape in its own order, which in a schema is the order in which the model writes.
func verbatim(path string, value json.RawMessage) (json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	for isReference := false; ; {
		token, err := decoder.Token()
		if err != nil {
			return value, nil //nolint:nilerr // The value is valid JSON, so this is its end.
		}
		text, _ := token.(string)
		if isReference && !strings.HasPrefix(text, "#") && strings.ContainsAny(text, ":/") {
			return nil, refusal(path, "refers to a schema elsewhere, which the provider might fetch; "+
				"put it under $defs")
		}
		isReference = text == "$ref" || text == "$dynamicRef"
	}
}

// textOr lets a string stand in for a longer form.
func textOr(text, longer rule) rule {
	return func(path string, value json.RawMessage) (json.RawMessage, error) {
		if value[0] == '"' {
			return text(path, value)
		}
		return longer(path, value)
	}
}

func list(each rule) rule {
	return func(path string, value json.RawMessage) (json.RawMessage, error) {
		decoder := json.NewDecoder(bytes.NewReader(value))
		if token, _ := decoder.Token(); token != json.Delim('[') {
			return nil, refusal(path, "must be a list")
		}
		kept := []json.RawMessage{}
		for i := 0; decoder.More(); i++ {
			var element json.RawMessage
			if err := decoder.Decode(&element); err != nil || i == maxElements {
				return nil, refusal(path, "is too long")
			}
			element, err := each(fmt.Sprintf("%s[%d]", path, i), element)
			if err != nil {
				return nil, err
			} else if element != nil {
				kept = append(kept, element)
			}
		}
		return json.Marshal(kept)
	}
}

// object keeps the known fields. Programs add their own fields to messages, so others are dropped, not refused.
func object(known fields) rule {
	return func(path string, value json.RawMessage) (json.RawMessage, error) {
		given, err := readObject(path, value)
		if err == nil {
			err = known.apply(path, given, omit)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(given)
	}
}

// typed chooses the fields by the object's "type". The key "" is for an object without one.
func typed(types map[string]fields) rule {
	return func(path string, value json.RawMessage) (json.RawMessage, error) {
		given, err := readObject(path, value)
		if err != nil {
			return nil, err
		}
		kind := given["type"]
		known, ok := types[strings.Trim(string(kind), `"`)]
		if !ok {
			return nil, refusal(path, fmt.Sprintf("has the type %.80s, which is refused: "+
				"the provider must not run tools, fetch anything or read stored data for a sandboxed command. "+
				"Use function tools and inline content", kind))
		}
		if err := known.apply(path, given, omit); err != nil {
			return nil, err
		}
		if kind != nil {
			given["type"] = kind
		}
		return json.Marshal(given)
	}
}

// apply replaces each value with the result of its rule.
func (f fields) apply(path string, given map[string]json.RawMessage, unknown rule) error {
	for name, value := range given {
		check, known := f[name]
		if !known {
			check = unknown
		}
		if string(value) == "null" {
			// Some servers want an assistant's content even when there is none.
			if name != "content" || !known {
				delete(given, name)
			}
			continue
		}
		value, err := check(path+"."+name, value)
		if err != nil {
			return err
		}
		if value == nil {
			delete(given, name)
		} else {
			given[name] = value
		}
	}
	return nil
}

func readObject(path string, value json.RawMessage) (map[string]json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return nil, refusal(path, "must be an object")
	}
	given := map[string]json.RawMessage{}
	for decoder.More() {
		var field json.RawMessage
		token, err := decoder.Token()
		if err = errors.Join(err, decoder.Decode(&field)); err != nil || len(given) == maxFields {
			return nil, refusal(path, "has too many fields")
		}
		name, _ := token.(string)
		given[name] = field
	}
	return given, nil
}
