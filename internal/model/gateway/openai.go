package gateway

import (
	"encoding/json"
	"maps"
)

// openAIFields are those that Chat Completions and the Responses API share.
func openAIFields() fields {
	plain := scalars("temperature top_p top_k min_p top_logprobs parallel_tool_calls user safety_identifier " +
		"prompt_cache_key session_id")
	return plain.and(fields{
		// The tier changes the price, and what is stored would outlast the run.
		"model": omit, "service_tier": omit, "store": omit, "metadata": omit, "prompt_cache_retention": omit,
		"stream": oneOf("true", "false"), "stream_options": object(scalars("include_usage")),
		"reasoning":       object(scalars("effort summary context mode max_tokens exclude enabled")),
		"client_metadata": labels, "prompt_cache_options": object(scalars("mode ttl prewarm")),
		// These two are OpenRouter's.
		"usage": object(scalars("include")), "cache_control": cacheControl(),
	})
}

func cacheControl() rule { return object(scalars("type ttl scope")) }

// cacheable adds the marks that a part of a message may have.
func cacheable(part fields) fields {
	return part.and(fields{"cache_control": cacheControl(), "prompt_cache_breakpoint": object(scalars("mode ttl"))})
}

func functionFields() fields {
	return scalars("name description strict").and(fields{"parameters": schema})
}

func customToolFields() fields { return scalars("name description").and(fields{"format": schema}) }

func schemaFields() fields { return scalars("name description strict").and(fields{"schema": schema}) }

func toolChoice(tools kinds) rule {
	allowed := scalars("mode").and(fields{"tools": list(typed(tools))})
	choices := maps.Clone(tools)
	// Chat Completions nests what the Responses API does not.
	choices["allowed_tools"] = fields{"allowed_tools": object(allowed)}.and(allowed)
	return textOr(oneOf("auto", "none", "required", "any"), typed(choices))
}

func chatFields() fields {
	signature := object(fields{"google": object(scalars("thought_signature"))})
	parts := textOr(scalar, list(typed(kinds{
		"text": cacheable(scalars("text")), "refusal": scalars("refusal"),
		"image_url": cacheable(fields{"image_url": textOr(dataURL, object(fields{"url": dataURL, "detail": scalar}))}),
		"file": cacheable(fields{
			"file": object(fields{"file_data": dataURL, "filename": scalar, "file_id": stored}),
		}),
	})))
	call := object(scalars("name arguments"))
	message := cacheable(scalars("role name refusal tool_call_id reasoning reasoning_content prefix")).and(fields{
		"content": parts, "function_call": call, "audio": stored, "extra_content": signature,
		"reasoning_details": list(object(scalars("type id format index text summary data signature"))),
		"tool_calls": list(object(fields{
			"id": scalar, "type": oneOf("function", "custom"), "function": call,
			"custom": object(scalars("name input")), "extra_content": signature,
		})),
	})
	tools := kinds{
		"function": cacheable(fields{"function": object(functionFields())}),
		"custom":   {"custom": object(customToolFields())},
	}
	plain := scalars("max_tokens max_completion_tokens frequency_penalty presence_penalty repetition_penalty " +
		"seed logprobs reasoning_effort include_reasoning verbosity enable_thinking tool_stream")
	return openAIFields().and(plain).and(fields{
		"messages": list(object(message)), "tools": list(typed(tools)), "tool_choice": toolChoice(tools),
		"functions": list(object(functionFields())), "function_call": textOr(oneOf("auto", "none"), call),
		"response_format": typed(kinds{
			"text": {}, "json_object": {}, "json_schema": {"json_schema": object(schemaFields())},
		}),
		"prediction": typed(kinds{"content": {"content": parts}}),
		"stop":       textOr(scalar, list(scalar)), "logit_bias": schema, "modalities": list(oneOf("text")),
		"thinking":             object(scalars("type budget_tokens clear_thinking")),
		"chat_template_kwargs": object(scalars("enable_thinking")),
		// Each choice is a reply's worth of tokens that the budget learns of too late.
		"n": oneOf("1", "2", "3", "4", "5", "6", "7", "8"),
	})
}

func responsesFields() fields {
	text := object(fields{
		"verbosity": scalar, "format": typed(kinds{"text": {}, "json_object": {}, "json_schema": schemaFields()}),
	})
	tools := list(runByClient(typed(responsesTools())))
	return openAIFields().and(scalars("instructions max_output_tokens max_tool_calls truncation")).and(fields{
		"input": textOr(scalar, list(withoutStoredReasoning(typed(responsesItems(tools, text))))),
		"tools": tools, "tool_choice": toolChoice(responsesTools()), "text": text,
		"context_management": list(typed(kinds{"compaction": scalars("compact_threshold")})),
		"include":            list(oneOf("reasoning.encrypted_content", "message.output_text.logprobs")),
		"background":         oneOf("false"), "previous_response_id": stored, "conversation": stored, "prompt": stored,
	})
}

// responsesTools are the tools whose calls come back to the program.
func responsesTools() kinds {
	loading := scalars("defer_loading async")
	grouped := kinds{
		"function": functionFields().and(loading).and(fields{"output_schema": schema}),
		"custom":   customToolFields().and(loading),
	}
	tools := kinds{
		"namespace":   scalars("name description").and(fields{"tools": list(typed(grouped))}),
		"tool_search": scalars("description execution").and(fields{"parameters": schema}),
		"shell":       {"environment": localEnvironment()}, "local_shell": {}, "apply_patch": {},
	}
	maps.Copy(tools, grouped)
	return tools
}

func localEnvironment() rule {
	return typed(kinds{"local": {"skills": list(object(scalars("name description path")))}})
}

// runByClient refuses the tools that the provider runs itself unless it is told otherwise.
func runByClient(tool rule) rule {
	return func(at place, value json.RawMessage) (json.RawMessage, error) {
		given, _ := readObject(at, value)
		switch kind := withoutVersion(given.text("type")); {
		case kind == "tool_search" && given.text("execution") != "client":
			return nil, at.field("execution").refuse(`must be "client": ` + neverPassed)
		case kind == "shell" && given.text("environment") == "":
			return nil, at.field("environment").refuse(`must have the type "local": ` + neverPassed)
		}
		return tool(at, value)
	}
}

// responsesItems are the items of a history. None keeps its id, by which the provider would look it up.
func responsesItems(tools, text rule) kinds {
	parts := list(typed(kinds{
		"input_text": cacheable(scalars("text")), "summary_text": scalars("text"), "reasoning_text": scalars("text"),
		"output_text": {"text": scalar, "annotations": list(omit)}, "refusal": scalars("refusal"),
		"encrypted_content": scalars("encrypted_content"),
		"input_image":       cacheable(fields{"image_url": dataURL, "detail": scalar, "file_id": stored}),
		"input_file": cacheable(fields{
			"file_data": dataURL, "filename": scalar, "file_url": dataURL, "file_id": stored, "detail": scalar,
		}),
	}))
	message := scalars("role phase").and(fields{"content": textOr(scalar, parts)})
	call, step := scalars("call_id name namespace async"), scalars("call_id status")
	result := call.and(fields{"output": textOr(scalar, parts)})
	search := step.and(fields{"execution": oneOf("client")})
	return kinds{
		"": message, "message": message, "agent_message": message.and(scalars("author recipient")),
		"reasoning":     {"encrypted_content": scalar, "summary": parts, "content": parts},
		"function_call": call.and(scalars("arguments")), "function_call_output": result,
		"custom_tool_call": call.and(scalars("input")), "custom_tool_call_output": result,
		"tool_search_call":   search.and(fields{"arguments": content}),
		"tool_search_output": search.and(fields{"tools": tools}), "additional_tools": {"role": scalar, "tools": tools},
		"apply_patch_call":        step.and(fields{"operation": content}),
		"apply_patch_call_output": step.and(scalars("output")),
		"shell_call":              step.and(fields{"action": content, "environment": localEnvironment()}),
		"shell_call_output":       step.and(fields{"output": content, "max_output_length": scalar}),
		"local_shell_call":        step.and(fields{"action": content}),
		// This one's id is that of its call.
		"local_shell_call_output": step.and(scalars("id output")),
		"compaction":              scalars("encrypted_content"), "compaction_trigger": {},
		"configuration_update": {"reasoning": object(scalars("effort")), "text": text},
	}
}

// withoutStoredReasoning drops a reasoning item without encrypted content, which only refers to stored data.
// It is not refused, since programs send back every item that they received.
func withoutStoredReasoning(item rule) rule {
	return func(at place, value json.RawMessage) (json.RawMessage, error) {
		given, _ := readObject(at, value)
		if given.text("type") == "reasoning" && given.text("encrypted_content") == "" {
			return nil, nil
		}
		return item(at, value)
	}
}
