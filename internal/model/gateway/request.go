package gateway

import (
	"encoding/json"
	"maps"
	"strings"
)

// sanitise returns the fields of valid JSON that may be sent. What is not known to be harmless is refused, since
// providers keep adding fields that choose other models, search the web or read an account's files.
func sanitise(body []byte, responses bool) (map[string]json.RawMessage, error) {
	given, err := readObject("the body", body)
	if err != nil {
		return nil, err
	}
	known := chatFields
	if responses {
		known = responsesFields
	}
	err = known().apply("", given, func(path string, _ json.RawMessage) (json.RawMessage, error) {
		return nil, refusal(path, "is refused: only fields that cannot choose another model, reach the network "+
			"or read stored data are passed on. Leave it out")
	})
	if responses {
		given["store"] = json.RawMessage("false")
	}
	return given, err
}

// scalars returns the rules of fields, separated by spaces, that hold no object or list.
func scalars(names string) fields {
	f := fields{}
	for name := range strings.FieldsSeq(names) {
		f[name] = scalar
	}
	return f
}

func (f fields) and(more fields) fields {
	maps.Copy(f, more)
	return f
}

func commonFields() fields {
	plain := scalars("temperature top_p top_k min_p top_logprobs parallel_tool_calls user safety_identifier " +
		"prompt_cache_key")
	return plain.and(fields{
		// The tier changes the price, and what is stored would outlast the run.
		"model": omit, "service_tier": omit, "store": omit, "metadata": omit, "prompt_cache_retention": omit,
		"stream": oneOf("true", "false"), "stream_options": object(scalars("include_usage")),
		"reasoning": object(scalars("effort summary max_tokens exclude enabled")),
	})
}

func functionFields() fields {
	return scalars("name description strict").and(fields{"parameters": verbatim})
}

func customToolFields() fields {
	return scalars("name description").and(fields{"format": verbatim})
}

func schemaFields() fields { return scalars("name description strict").and(fields{"schema": verbatim}) }

func toolChoice(tools map[string]fields) rule {
	allowed := scalars("mode").and(fields{"tools": list(typed(tools))})
	choices := maps.Clone(tools)
	// Chat Completions nests what the Responses API does not.
	choices["allowed_tools"] = fields{"allowed_tools": object(allowed)}.and(allowed)
	return textOr(oneOf("auto", "none", "required", "any"), typed(choices))
}

func chatFields() fields {
	cache := object(scalars("type ttl"))
	signature := object(fields{"google": object(scalars("thought_signature"))})
	content := textOr(scalar, list(typed(map[string]fields{
		"text":      {"text": scalar, "cache_control": cache},
		"refusal":   {"refusal": scalar},
		"image_url": {"image_url": textOr(dataURL, object(fields{"url": dataURL, "detail": scalar}))},
		"file":      {"file": object(fields{"file_data": dataURL, "filename": scalar, "file_id": stored})},
	})))
	call := object(scalars("name arguments"))
	message := scalars("role name refusal tool_call_id reasoning reasoning_content prefix").and(fields{
		"content": content, "function_call": call, "audio": stored, "extra_content": signature, "cache_control": cache,
		"reasoning_details": list(object(scalars("type id format index text summary data signature"))),
		"tool_calls": list(object(fields{
			"id": scalar, "type": oneOf("function", "custom"), "function": call,
			"custom": object(scalars("name input")), "extra_content": signature,
		})),
	})
	tools := map[string]fields{
		"function": {"function": object(functionFields()), "cache_control": cache},
		"custom":   {"custom": object(customToolFields())},
	}
	plain := scalars("max_tokens max_completion_tokens frequency_penalty presence_penalty repetition_penalty " +
		"seed logprobs reasoning_effort verbosity enable_thinking")
	return commonFields().and(plain).and(fields{
		"messages": list(object(message)), "tools": list(typed(tools)), "tool_choice": toolChoice(tools),
		"functions": list(object(functionFields())), "function_call": textOr(oneOf("auto", "none"), call),
		"response_format": typed(map[string]fields{
			"text": {}, "json_object": {}, "json_schema": {"json_schema": object(schemaFields())},
		}),
		"prediction": typed(map[string]fields{"content": {"content": content}}),
		"stop":       textOr(scalar, list(scalar)), "logit_bias": verbatim, "modalities": list(oneOf("text")),
		"thinking": object(scalars("type budget_tokens")), "chat_template_kwargs": object(scalars("enable_thinking")),
		// Each choice is a reply's worth of tokens that the budget learns of too late.
		"n": oneOf("1", "2", "3", "4", "5", "6", "7", "8"),
	})
}

func responsesFields() fields {
	parts := list(typed(map[string]fields{
		"input_text": {"text": scalar}, "summary_text": {"text": scalar}, "reasoning_text": {"text": scalar},
		"output_text": {"text": scalar, "annotations": list(omit)}, "refusal": {"refusal": scalar},
		"input_image": {"image_url": dataURL, "detail": scalar, "file_id": stored},
		"input_file":  {"file_data": dataURL, "filename": scalar, "file_url": dataURL, "file_id": stored},
	}))
	content := textOr(scalar, parts)
	message := scalars("role phase").and(fields{"content": content})
	result := fields{"call_id": scalar, "output": content}
	// No item keeps its id, by which the provider would look it up.
	item := typed(map[string]fields{
		"": message, "message": message, "function_call_output": result, "custom_tool_call_output": result,
		"function_call": scalars("call_id name arguments"), "custom_tool_call": scalars("call_id name input"),
		"reasoning": {"encrypted_content": scalar, "summary": parts, "content": parts},
	})
	tools := map[string]fields{"function": functionFields(), "custom": customToolFields()}
	return commonFields().and(scalars("instructions max_output_tokens truncation")).and(fields{
		"input": textOr(scalar, list(withoutStoredReasoning(item))),
		"tools": list(typed(tools)), "tool_choice": toolChoice(tools),
		"text": object(fields{
			"verbosity": scalar,
			"format":    typed(map[string]fields{"text": {}, "json_object": {}, "json_schema": schemaFields()}),
		}),
		"include":    list(oneOf("reasoning.encrypted_content", "message.output_text.logprobs")),
		"background": oneOf("false"), "previous_response_id": stored, "conversation": stored, "prompt": stored,
	})
}

// withoutStoredReasoning drops a reasoning item without encrypted content, which only refers to stored data.
// It is not refused, since programs send back every item that they received.
func withoutStoredReasoning(item rule) rule {
	return func(path string, value json.RawMessage) (json.RawMessage, error) {
		given, _ := readObject(path, value)
		if string(given["type"]) == `"reasoning"` && len(given["encrypted_content"]) <= len("null") {
			return nil, nil
		}
		return item(path, value)
	}
}
