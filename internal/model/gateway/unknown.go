package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const neverPassed = "the provider must not run tools, fetch anything, read stored data or choose another model " +
	"for a sandboxed command"

// reachesOut reports whether a field or a type of that name is known to make a provider fetch or run something, read
// what it has stored, or call another model. No setting lets one through.
func reachesOut(name string) bool {
	const (
		whole = "url uri urls file file_id file_ids model models route plugins preset thread conversation program " +
			"program_output item_reference background store retrieval server search_parameters enable_search $ref"
		beginnings = "web_search web_fetch web_browser file_search x_search google_search browser_search " +
			"collections_search url_context code_interpreter code_execution bash_code_execution " +
			"text_editor_code_execution image_generation programmatic_tool tool_search_tool server_tool advisor " +
			"mcp container connector vector_store data_source previous_ fallback openrouter: builtin_"
		endings = "_url _urls _uri"
	)
	// Some servers take a name in any case.
	name = strings.ToLower(name)
	has := func(test func(s, affix string) bool, affixes string) bool {
		return slices.ContainsFunc(strings.Fields(affixes), func(affix string) bool { return test(name, affix) })
	}
	return isName(name) &&
		(has(strings.EqualFold, whole) || has(strings.HasPrefix, beginnings) || has(strings.HasSuffix, endings))
}

// isName tells the name of a field or a type from other text.
func isName(text string) bool {
	const maxName = 100
	return text != "" && len(text) <= maxName && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-.:$", r)
	})
}

func isRemoteURL(text string) bool {
	scheme, _, found := strings.Cut(strings.TrimSpace(text), "://")
	return found && isName(scheme)
}

// CheckAllowed returns an error unless a user may let a field or a type of that name through.
func CheckAllowed(name string) error {
	switch {
	case !isName(name):
		return errors.New("give the name of one field or type, as the gateway's refusal has it")
	case reachesOut(name):
		return errors.New("it cannot be allowed: " + neverPassed)
	}
	return nil
}

// inert passes a value whose meaning is not known, unless something in it, at any depth, looks as if it reaches out.
func inert(at place, value json.RawMessage) (json.RawMessage, error) {
	if reachesOut(at.name) {
		return nil, at.refuse("is refused: " + neverPassed)
	}
	for text := range tokens(value) {
		if reachesOut(text) || isRemoteURL(text) {
			return nil, at.refuse(fmt.Sprintf("holds %.80q, which is refused: %s", text, neverPassed))
		}
	}
	return value, nil
}

// newField refuses a field at the top of a request. That is where providers put what changes a whole call, so it takes
// the user's word that a new one is harmless.
func newField(at place, _ json.RawMessage) (json.RawMessage, error) {
	return nil, at.refuse("is refused: " + refusalOfNew(at.name))
}

// newType is the rule for an object of a type that the API's rules lack.
func newType(at place, kind string, value json.RawMessage) (json.RawMessage, error) {
	if !slices.Contains(at.allowed, kind) {
		return nil, at.refuse(fmt.Sprintf("has the type %.80q, which is refused: %s", kind, refusalOfNew(kind)))
	}
	at.name = kind
	return inert(at, value)
}

func refusalOfNew(name string) string {
	if CheckAllowed(name) != nil {
		return neverPassed + ". Use the program's own tools, and inline content"
	}
	return "nestbox does not know it. If it makes the provider fetch and run nothing, " +
		"let it through with --gateway-allow " + name + " (the setting llm.gateway_allow)"
}
