// Package schema holds an agent's final answer to a JSON Schema.
//
// The validator is jsonschema-go, which costs nothing at start-up. A library that compiles the meta-schemas in its init
// would slow every container.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// MaxSize bounds a schema's file, in bytes. The model reads all of it.
const MaxSize = 256 << 10

// maxExpanded bounds the subschemas of an untrusted schema, with each $ref counted as what it refers to.
const maxExpanded = 10_000

// Schema is a JSON Schema that is ready for use. It is safe for concurrent use.
type Schema struct {
	// source is what it was compiled from.
	source, text string
	resolved     *jsonschema.Resolved
}

// latest is the schema that was compiled last. Each row of a map, each task and each try asks for its check's schema,
// which nearly always is the same one.
var latest atomic.Pointer[Schema]

// Compile reads the user's schema from the content of its file. It fetches nothing.
func Compile(data []byte) (*Schema, error) {
	if s := latest.Load(); s != nil && s.source == string(data) {
		return s, nil
	}
	s, _, err := compile(data)
	if err == nil {
		latest.Store(s)
	}
	return s, err
}

// CompileUntrusted is Compile for a schema that a model chose. It also refuses one that could keep the host busy for
// ever, as a few references that each use the next twice would.
func CompileUntrusted(data []byte) (*Schema, error) {
	s, parts, err := compile(data)
	if err == nil && !parts.expandsWithin(maxExpanded) {
		return nil, fmt.Errorf("the schema is recursive, or has over %d parts with each $ref written out; simplify it",
			maxExpanded)
	}
	return s, err
}

// String returns the schema as JSON on one line.
func (s *Schema) String() string { return s.text }

func compile(data []byte) (*Schema, *graph, error) {
	if len(data) > MaxSize {
		return nil, nil, fmt.Errorf("the schema is over the limit of %d KiB; shorten it", MaxSize>>10)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, nil, err
	}
	root, err := parse(text)
	if err != nil {
		return nil, nil, err
	}
	parts, err := newGraph(root)
	if err != nil {
		return nil, nil, err
	}
	if root.Schema, err = draftOf(root.Schema, parts.usesDraft7); err != nil {
		return nil, nil, err
	}
	resolved, err := root.Resolve(nil)
	if err != nil {
		return nil, nil, fmt.Errorf("the schema is not valid: %w", err)
	}
	return &Schema{source: string(data), text: compact(text), resolved: resolved}, parts, nil
}

func parse(text string) (*jsonschema.Schema, error) {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", withLine(text, err))
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return nil, errors.New(`the schema must be a JSON object, such as {"type": "object"}`)
	}
	var root jsonschema.Schema
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			keyword := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
			return nil, fmt.Errorf("the schema is not valid: %q has a value of the wrong type (%s)",
				keyword, wrong.Value)
		}
		return nil, fmt.Errorf("the schema is not valid: %w", err)
	}
	// Unknown keywords are ignored, so a sample answer would be a schema that lets everything pass.
	describesOnly := jsonschema.Schema{
		Extra: root.Extra, Schema: root.Schema, ID: root.ID, Title: root.Title, Description: root.Description,
	}
	if len(root.Extra) > 0 && reflect.DeepEqual(root, describesOnly) {
		return nil, errors.New(`the file has no keyword such as "type" or "properties" at its top, ` +
			"so any answer would pass; give the JSON Schema itself, not a sample or a wrapper")
	}
	return &root, nil
}

// draftOf returns the nearest of the two drafts that the validator knows. Where an older draft's keyword means
// something else, its value does not decode or the graph refuses it.
func draftOf(declared string, usesDraft7 bool) (string, error) {
	_, name, _ := strings.Cut(strings.TrimSuffix(declared, "#"), "://json-schema.org/")
	switch {
	case declared != "" && name == "":
		return "", fmt.Errorf("the $schema %q is no draft of JSON Schema; leave it out", declared)
	case usesDraft7 || strings.HasPrefix(name, "draft-0"):
		return "http://json-schema.org/draft-07/schema#", nil
	}
	return "https://json-schema.org/draft/2020-12/schema", nil
}

// withLine adds to a syntax error the line of text at which it is.
func withLine(text string, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:min(max(int(syntax.Offset)-1, 0), len(text))]
		return fmt.Errorf("line %d: %w", strings.Count(before, "\n")+1, err)
	}
	return err
}
