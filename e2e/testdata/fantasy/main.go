// This is a command line around Fantasy, the agent loop of Crush. The loop, its requests and its retries are
// Fantasy's own, and it knows nothing of nestbox. Usage: fantasy anthropic|openai TASK
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/anthropic"
	"charm.land/fantasy/providers/openai"
)

type input struct {
	Command string `json:"command"`
}

func bash(ctx context.Context, in input, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
	out, err := exec.CommandContext(ctx, "bash", "-c", in.Command).CombinedOutput()
	return fantasy.NewTextResponse(fmt.Sprintf("%s(%v)", out, err)), nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, env := context.Background(), os.Getenv
	provider := must(openai.New(openai.WithBaseURL(env("OPENAI_BASE_URL")), openai.WithAPIKey(env("OPENAI_API_KEY"))))
	if os.Args[1] == "anthropic" {
		provider = must(anthropic.New(
			anthropic.WithBaseURL(env("ANTHROPIC_BASE_URL")), anthropic.WithAPIKey(env("ANTHROPIC_API_KEY"))))
	}
	agent := fantasy.NewAgent(must(provider.LanguageModel(ctx, "its-own-choice")),
		fantasy.WithSystemPrompt("You are a coding agent."),
		fantasy.WithTools(fantasy.NewAgentTool("bash", "Runs a command.", bash)))
	result := must(agent.Stream(ctx, fantasy.AgentStreamCall{Prompt: os.Args[2]}))
	fmt.Println(result.Response.Content.Text())
}
