package schema

import (
	"fmt"
	"strings"
	"testing"
)

const findings = `{
  "type": "object", "required": ["findings"], "additionalProperties": false,
  "properties": {"findings": {"type": "array", "items": {"$ref": "#/$defs/finding"}}},
  "$defs": {"finding": {"type": "object", "properties": {"line": {"type": "integer"}}}}
}`

func extract(t *testing.T, schema, answer string) string {
	t.Helper()
	s, err := Compile([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	got, err := s.Extract(answer)
	if err != nil {
		return err.Error()
	}
	return string(got)
}

func TestExtractFindsTheJSON(t *testing.T) {
	const want = `{"findings":[{"line":12345678901234567890,"a":"<é> }"}]}`
	const loose = "{\"findings\": [\n  {\"line\": 12345678901234567890, \"a\": \"<é> }\"}\n]}"
	for _, form := range []string{
		" %s\n",
		"Here it is:\n```json\n%s\n```\nDone.",
		"```JSON\r\n%s\r\n```",
		"```\n%s\n```",
		"```json\n%s",
		"I changed\n```go\nm := map[string]int{\"a\": 1}\n```\nand so:\n```json\n%s\n```",
		"See [1], [the docs](x) and {braces}: %s. That is all.",
		`The input was {"other": 1}, so: %s`,
		"%s\nAgain: %[1]s",
	} {
		if got := extract(t, findings, fmt.Sprintf(form, loose)); got != want {
			t.Errorf("%q gave %s", form, got)
		}
	}
}

func TestExtractSaysWhatIsWrong(t *testing.T) {
	for answer, want := range map[string]string{
		"":                                      "holds no JSON",
		"All is well.":                          "holds no JSON",
		`{}`:                                    `missing properties: ["findings"]`,
		`{"findings": [{"line": "3"}]}`:         `at /$defs/finding/properties/line: type: 3 has type "string"`,
		`{"findings": [], "x": 1}`:              `unexpected additional properties ["x"]`,
		`[1] {"findings": 1}`:                   "at /properties/findings",
		"{\"a\": 1,\n \"b\" {\"findings\":[]}}": "not well formed: line 2",
		`{"a": {"findings": []}`:                "not well formed",
		"```json\n{findings: []}\n```":          "not well formed",
		`{"findings": []} {"findings": [{}]}`:   "more than one",
	} {
		if got := extract(t, findings, answer); !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", answer, got, want)
		}
	}
}

func TestBracketsInProseAreNoAnswer(t *testing.T) {
	const list = `{"type": "array", "items": {"type": "string"}}`
	for answer, want := range map[string]string{
		"The []byte leaks.":                "holds no JSON",
		"It wrongly returns `[]`.":         "holds no JSON",
		"- [ ] mend it":                    "holds no JSON",
		`row["id"] may be missing.`:        "holds no JSON",
		"The []byte leaks: [1]":            "does not fit",
		`The []byte leaks: ["a.go leaks"]`: `["a.go leaks"]`,
		"I found nothing: `[]`.":           "[]",
		"[]\n\nAll is well.":               "[]",
	} {
		if got := extract(t, list, answer); !strings.Contains(got, want) || want == "[]" && got != want {
			t.Errorf("%q gave %q, want %q", answer, got, want)
		}
	}
}

func TestSchemasAsPeopleHaveThem(t *testing.T) {
	for schema, answers := range map[string][2]string{
		"\uFEFF{\r\n\"type\": \"boolean\"\r\n}\r\n":                              {"true", "1"},
		`{"$schema": "http://json-schema.org/draft-04/schema#", "enum": ["a"]}`:  {`"a"`, `"b"`},
		`{"$schema": "https://json-schema.org/draft/2019-09/schema", "const":1}`: {"1", "2"},
		`{"items": [{"type": "string"}]}`:                                        {`["a"]`, "[1]"},
		`{"type": "array", "items": {"$ref": "#"}}`:                              {"[[[]]]", "[[1]]"},
		`{"$id": "https://a.invalid/s", "$ref": "https://a.invalid/s#/definitions/a%20b",
		  "definitions": {"a b": {"$id": "#/definitions/a", "type": "null"}}}`: {"null", "0"},
	} {
		if got := extract(t, schema, answers[0]); got != answers[0] {
			t.Errorf("%s refuses %s: %s", schema, answers[0], got)
		}
		if got := extract(t, schema, answers[1]); !strings.Contains(got, "does not fit") {
			t.Errorf("%s takes %s", schema, got)
		}
	}
}

func TestBadSchemas(t *testing.T) {
	for schema, want := range map[string]string{
		"":                                       "not JSON",
		"{\n\"type\": \"object\",\n}":            "not JSON: line 3",
		"[]":                                     "must be a JSON object",
		`{"name": "x", "schema": {}}`:            "any answer would pass",
		`{"properties": {"a": {"type": "str"}}}`: `at #/properties/a: there is no type "str"`,
		`{"properties": {"a": "string"}}`:        "not valid",
		`{"properties": {"a": null}}`:            "not valid",
		`{"required": "a"}`:                      `"required" has a value of the wrong type`,
		`{"pattern": "("}`:                       "not valid",
		`{"$ref": "https://a.invalid/s.json"}`:   "fetches nothing",
		`{"$ref": "other.json#/a"}`:              "fetches nothing",
		`{"$ref": "#/$defs/a"}`:                  "names nothing",
		`{"$ref": "#"}`:                          "in a circle",
		`{"items": {"$anchor": "a", "anyOf": [{"not": {"$ref": "#a"}}]}}`: "in a circle",
		`{"$dynamicRef": "#a", "$dynamicAnchor": "a"}`:                    "not supported",
		`{"$schema": "https://a.invalid/meta", "type": "null"}`:           "no draft",
		strings.Repeat(" ", MaxSize+1):                                    "over the limit",
	} {
		if _, err := Compile([]byte(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", schema, err, want)
		}
	}
}

func TestAModelsSchemaIsBounded(t *testing.T) {
	doubling := `{"$ref": "#/$defs/0", "$defs": {"40": {}`
	for i := range 40 {
		doubling += fmt.Sprintf(`, "%d": {"allOf": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[2]d"}]}`, i, i+1)
	}
	for schema, ok := range map[string]bool{findings: true, doubling + "}}": false, `{"items": {"$ref": "#"}}`: false} {
		if _, err := CompileUntrusted([]byte(schema)); (err == nil) != ok {
			t.Errorf("%.80s: %v", schema, err)
		}
	}
}
