package gateway

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
)

func messagesFields() fields {
	tool := typed(messagesTools())
	format := typed(kinds{"json_schema": {"schema": schema}})
	output := object(fields{"effort": scalar, "format": format})
	blocks := textOr(scalar, list(typed(messageBlocks(tool))))
	return scalars("max_tokens temperature top_p top_k inference_geo").and(fields{
		// These change the price, the model or who pays, or ask about an earlier request.
		"model": omit, "service_tier": omit, "speed": omit, "fallbacks": omit, "fallback_credit_token": omit,
		"billing_policy": omit, "diagnostics": omit,

		"system": blocks, "messages": list(object(fields{"role": scalar, "content": blocks, "output_config": output})),
		"tools": list(tool), "tool_choice": object(scalars("type name")), "stream": oneOf("true", "false"),
		"stop_sequences": list(scalar), "metadata": labels, "cache_control": cacheControl(),
		"thinking": object(nil), "output_config": output, "output_format": format,
		"context_management": object(fields{
			"edits": list(object(fields{
				"instructions": scalar, "exclude_tools": list(scalar), "clear_tool_inputs": content,
			})),
		}),
		"compaction": object(scalars("instructions")), "usage": object(scalars("include")),
		// Claude Code has the provider judge its calls with this.
		"safeguards": list(typed(kinds{"dangerous_tool_use": {"classifier_context": content}})),
		"thread":     stored, "container": stored,
	})
}

// messagesTools are the tools whose calls come back to the program.
func messagesTools() kinds {
	builtIn := fields{"name": scalar, "input_examples": content}
	own := builtIn.and(fields{"description": scalar, "input_schema": schema})
	return kinds{
		"": own, "custom": own, "bash": builtIn, "text_editor": builtIn, "memory": builtIn, "computer": builtIn,
	}
}

// messageBlocks are the blocks of a message or of the system prompt. tool is the rule for a tool's definition.
func messageBlocks(tool rule) kinds {
	// A citation quotes a block of the same request, whose title or source may be a URL.
	text := fields{"text": scalar, "citations": list(labels)}
	inline := kinds{"base64": scalars("media_type data"), "text": scalars("media_type data")}
	plain := kinds{"text": text, "image": {"source": typed(inline)}}

	sources := maps.Clone(inline)
	sources["content"] = fields{"content": textOr(scalar, list(typed(plain)))}
	results := kinds{
		"document":       scalars("title context").and(fields{"source": typed(sources)}),
		"search_result":  scalars("title source").and(fields{"content": list(typed(plain))}),
		"tool_reference": scalars("tool_name"),
	}
	maps.Copy(results, plain)

	change := fields{"tool": typed(kinds{"tool_reference": scalars("name"), "tool_definition": {"definition": tool}})}
	changes := kinds{"tool_addition": change, "tool_removal": change}
	blocks := kinds{
		"thinking": scalars("thinking signature"), "redacted_thinking": scalars("data"),
		"tool_use":    scalars("id name").and(fields{"input": content}),
		"tool_result": {"tool_use_id": scalar, "content": textOr(scalar, list(typed(results)))},
		"compaction": scalars("content encrypted_content signature").and(fields{
			"tool_changes": list(typed(changes)),
		}),
	}
	maps.Copy(blocks, results)
	maps.Copy(blocks, changes)
	return blocks
}

// pairedWithBeta is the rule for a new field below the top. It comes with a beta in the headers, and the provider
// refuses half a pair, so it is not dropped. A name in another case is, since some servers take it for a known one.
func pairedWithBeta(at place, value json.RawMessage) (json.RawMessage, error) {
	if !isName(at.name) || at.name != strings.ToLower(at.name) {
		return nil, nil
	}
	return inert(at, value)
}

// anthropicHeaders returns the API's own headers, but for those that choose or name an account.
func (g *Gateway) anthropicHeaders(all http.Header) http.Header {
	kept := http.Header{}
	for name, values := range all {
		switch name {
		case "Anthropic-Workspace-Id", "Anthropic-User-Profile-Id", "Anthropic-Organization-Id":
			continue
		}
		if strings.HasPrefix(name, "Anthropic-") || name == "Request-Id" {
			for _, value := range values {
				kept.Add(name, g.redactor.String(value))
			}
		}
	}
	return kept
}
