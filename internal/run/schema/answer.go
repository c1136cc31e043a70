package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nestbox/nestbox/internal/base/truncate"
)

// maxProblem is how many characters of the validator's complaint the model gets. It quotes the values at fault.
const maxProblem = 4000

// Instructions tells the model, with its task, what form its answer must have.
func (s *Schema) Instructions() string {
	return "Your final answer must be one JSON value, and nothing else, that is valid under this JSON Schema:\n" +
		s.text
}

// Extract returns, on one line, the JSON in an answer that is valid under the schema. The JSON may be all of the
// answer, in a code fence, or among prose. An error says what is wrong, to the model and to the user alike.
func (s *Schema) Extract(answer string) (json.RawMessage, error) {
	candidates, err := findJSON(answer)
	if err != nil {
		return nil, err
	}
	// The largest is the likeliest to be meant, so its fault is the one to report.
	slices.SortStableFunc(candidates, func(a, b string) int { return len(b) - len(a) })
	var valid string
	var problem error
	for _, candidate := range candidates {
		switch err := s.validate(candidate); {
		case err != nil && problem == nil:
			problem = err
		case err != nil:
		case valid != "" && valid != candidate:
			return nil, errors.New("the answer holds more than one JSON value that fits the schema, and must hold one")
		default:
			valid = candidate
		}
	}
	if valid == "" {
		return nil, problem
	}
	return json.RawMessage(valid), nil
}

func (s *Schema) validate(text string) error {
	// The validator takes JSON in this form.
	var value any
	err := json.Unmarshal([]byte(text), &value)
	if err == nil {
		err = s.resolved.Validate(value)
	}
	if err == nil {
		return nil
	}
	// Each schema on the way down has put its own place in front, and the last is the one at fault.
	message := err.Error()
	for {
		_, rest, _ := strings.Cut(message, ": ")
		if !strings.HasPrefix(message, "validating ") || !strings.HasPrefix(rest, "validating ") {
			break
		}
		message = rest
	}
	problem := truncate.New(maxProblem)
	_, _ = problem.Write([]byte(strings.TrimPrefix(message, "validating ")))
	return fmt.Errorf("the answer does not fit the schema at %s", problem)
}

// findJSON returns the values that could be an answer's JSON, compacted. There is at least one, or an error.
func findJSON(answer string) ([]string, error) {
	if json.Valid([]byte(answer)) {
		return []string{compact(answer)}, nil
	}
	fence := regexp.MustCompile("(?ims)^[ \t]*```+[ \t]*(json)?[ \t]*\r?\n(.*?)^[ \t]*```|^[ \t]*```.*?^[ \t]*```")
	var found []string
	for _, match := range fence.FindAllStringSubmatch(answer, -1) {
		switch err := json.Unmarshal([]byte(match[2]), new(json.RawMessage)); {
		case err == nil:
			found = append(found, compact(match[2]))
		case match[1] != "":
			return nil, notJSON(match[2], err)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	return findInProse(answer)
}

func findInProse(answer string) (found []string, err error) {
	// After a beginning like this, an error is one in the JSON. To go on would find only a part of it.
	meant := regexp.MustCompile(`^(\{\s*["']|\[\s*[{\["])`)
	for text := answer; ; {
		start := strings.IndexAny(text, "{[")
		if start < 0 {
			break
		}
		text = text[start:]
		var value json.RawMessage
		err := json.NewDecoder(strings.NewReader(text)).Decode(&value)
		syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
		switch {
		case err == nil:
			before, after := answer[:len(answer)-len(text)], text[len(value):]
			if one := compact(string(value)); !isPartOfProse(before, one, after) {
				found = append(found, one)
			}
			text = after
		case isSyntax && !meant.MatchString(text):
			text = text[max(syntax.Offset-1, 1):]
		default:
			return nil, notJSON(text, err)
		}
	}
	if len(found) == 0 {
		return nil, errors.New("the answer holds no JSON")
	}
	return found, nil
}

// isPartOfProse reports a value that is only valid JSON by chance, as in list[0], []byte or a check box. An empty one
// would pass many schemas as "nothing found", so it must have a line of its own, or end the answer after a colon.
func isPartOfProse(before, value, after string) bool {
	if value != "[]" && value != "{}" {
		last, _ := utf8.DecodeLastRuneInString(before)
		return value[0] == '[' && (unicode.IsLetter(last) || unicode.IsDigit(last) || last == '_')
	}
	const padding = " \t\r`"
	before, after = strings.TrimRight(before, padding), strings.TrimLeft(after, padding)
	ownLine := (before == "" || strings.HasSuffix(before, "\n")) && (after == "" || after[0] == '\n')
	return !ownLine && (!strings.HasSuffix(before, ":") || strings.Trim(after, padding+".\n") != "")
}

func notJSON(text string, err error) error {
	return fmt.Errorf("the answer's JSON is not well formed: %w", withLine(text, err))
}

// compact takes valid JSON. Its numbers and the order of its keys stay as they were written.
func compact(text string) string {
	var out bytes.Buffer
	_ = json.Compact(&out, []byte(text))
	return out.String()
}
