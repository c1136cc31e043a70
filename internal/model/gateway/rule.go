package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxElements bounds, with maxFields, what a body of tiny values can cost in memory.
const maxElements = 100_000

// A rule returns the value to send in the place of one that is not null, or nil to leave it out. Objects are written
// anew from what was checked, so a repeated or differently spelt name cannot mean something else to the provider.
type rule func(at place, value json.RawMessage) (json.RawMessage, error)

// place is where a value is in a request, and what holds there.
type place struct {
	path string
	// name is that of the innermost field.
	name string
	// allowed holds the user's names of new fields and types.
	allowed []string
	// unknown is the API's rule for any other field that is new and not at the top.
	unknown rule
}

func (p place) field(name string) place {
	p.path, p.name = p.path+"."+name, name
	return p
}

func (p place) index(i int) place {
	p.path = fmt.Sprintf("%s[%d]", p.path, i)
	return p
}

func (p place) refuse(why string) error {
	if p.path == "" {
		return fmt.Errorf("the body %s", why)
	}
	return fmt.Errorf("%.200s %s", strings.TrimPrefix(p.path, "."), why)
}

type fields map[string]rule

// scalars returns the rules of fields, separated by spaces, that hold no object or list.
func scalars(names string) fields {
	f := fields{}
	for name := range strings.FieldsSeq(names) {
		f[name] = scalar
	}
	return f
}

func (f fields) and(more fields) fields {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func omit(place, json.RawMessage) (json.RawMessage, error) { return nil, nil }

// content passes a value of any shape that only the model reads, such as the arguments of an earlier call.
func content(_ place, value json.RawMessage) (json.RawMessage, error) { return value, nil }

func stored(at place, _ json.RawMessage) (json.RawMessage, error) {
	return nil, at.refuse("is refused, since it reads what the provider has stored; send the content itself")
}

func scalar(at place, value json.RawMessage) (json.RawMessage, error) {
	if value[0] == '{' || value[0] == '[' {
		return nil, at.refuse("must be a string, a number or a boolean")
	}
	return value, nil
}

// oneOf takes values as JSON writes them, with strings unquoted.
func oneOf(allowed ...string) rule {
	return func(at place, value json.RawMessage) (json.RawMessage, error) {
		text := strings.Trim(string(value), `"`)
		switch {
		case !slices.Contains(allowed, text):
			return nil, at.refuse("must be one of: " + strings.Join(allowed, ", "))
		case value[0] == '"' && json.Valid([]byte(text)):
			// A server may take "true" for true where the meter does not, and "false" for true as well.
			return nil, at.refuse("must be written without quotes")
		}
		return value, nil
	}
}

func dataURL(at place, value json.RawMessage) (json.RawMessage, error) {
	if !bytes.HasPrefix(value, []byte(`"data:`)) {
		return nil, at.refuse("must be a data: URL, since the provider would fetch any other")
	}
	return value, nil
}

// schema passes a JSON Schema in its own order, which is the order in which the model writes.
func schema(at place, value json.RawMessage) (json.RawMessage, error) {
	isReference := false
	for text := range tokens(value) {
		if isReference && !strings.HasPrefix(text, "#") && strings.ContainsAny(text, ":/") {
			return nil, at.refuse("refers to a schema elsewhere, which the provider might fetch; put it under $defs")
		}
		isReference = text == "$ref" || text == "$dynamicRef"
	}
	return value, nil
}

// textOr lets a string stand in for a longer form.
func textOr(text, longer rule) rule {
	return func(at place, value json.RawMessage) (json.RawMessage, error) {
		if value[0] == '"' {
			return text(at, value)
		}
		return longer(at, value)
	}
}

func list(each rule) rule {
	return func(at place, value json.RawMessage) (json.RawMessage, error) {
		decoder := json.NewDecoder(bytes.NewReader(value))
		if token, _ := decoder.Token(); token != json.Delim('[') {
			return nil, at.refuse("must be a list")
		}
		var kept [][]byte
		for i := 0; decoder.More(); i++ {
			var element json.RawMessage
			if err := decoder.Decode(&element); err != nil || i == maxElements {
				return nil, at.refuse("is too long")
			}
			element, err := each(at.index(i), element)
			if err != nil {
				return nil, err
			} else if element != nil {
				kept = append(kept, element)
			}
		}
		return enclose('[', kept, ']'), nil
	}
}

// object checks the known fields, and leaves the others to the API's rule for them.
func object(known fields) rule {
	return func(at place, value json.RawMessage) (json.RawMessage, error) {
		given, err := readObject(at, value)
		if err != nil {
			return nil, err
		}
		return given.checked(at, known)
	}
}

// labels is an object whose names are the program's own, and whose values are scalars.
func labels(at place, value json.RawMessage) (json.RawMessage, error) {
	at.unknown = scalar
	return object(nil)(at, value)
}

// kinds holds the fields for each "type" of an object. The key "" is for an object without one. A key also stands for
// its versions, which Anthropic writes as TYPE_DATE.
type kinds map[string]fields

// typed chooses the fields by the object's "type".
func typed(types kinds) rule {
	types = maps.Clone(types)
	for kind, known := range types {
		types[kind] = scalars("type").and(known)
	}
	return func(at place, value json.RawMessage) (json.RawMessage, error) {
		given, err := readObject(at, value)
		if err != nil {
			return nil, err
		}
		kind := given.text("type")
		known, ok := types[withoutVersion(kind)]
		if !ok {
			return newType(at, kind, value)
		}
		return given.checked(at, known)
	}
}

func withoutVersion(kind string) string {
	if name := strings.TrimRight(kind, "0123456789"); len(kind)-len(name) == len("20060102") {
		return strings.TrimSuffix(name, "_")
	}
	return kind
}
