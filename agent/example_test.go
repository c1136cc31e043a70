package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"go/token"
	"go/types"
	"log"

	"github.com/nestbox/nestbox/agent"
)

// calculator is a tool of the program's own.
type calculator struct{}

func (calculator) Spec() agent.ToolSpec {
	return agent.ToolSpec{
		Name: "calculate", Description: "Evaluate an arithmetic expression.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"expression":{"type":"string"}},` +
			`"required":["expression"]}`),
	}
}

// Run returns mistakes as text, so that the model can correct them. An error would stop the agent.
func (calculator) Run(_ context.Context, call agent.Call) (string, error) {
	value, err := evaluate(call.Arguments)
	if err != nil {
		value = "Error: " + err.Error()
	}
	fmt.Println(call.Arguments, "->", value)
	return value, nil
}

func evaluate(arguments string) (string, error) {
	var parsed struct{ Expression string }
	if err := json.Unmarshal([]byte(arguments), &parsed); err != nil {
		return "", err
	}
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, parsed.Expression)
	return fmt.Sprint(result.Value), err
}

// twoRounds is a scripted model, so that the example runs without a key. orchestrator.NewModel returns a real one.
type twoRounds struct{}

func (twoRounds) Complete(_ context.Context, request agent.Request) (agent.Reply, error) {
	calculate := func(id, expression string) (agent.Reply, error) {
		call := agent.Call{ID: id, Name: "calculate", Arguments: fmt.Sprintf(`{"expression":%q}`, expression)}
		return agent.Reply{Message: agent.Message{Calls: []agent.Call{call}}}, nil
	}
	switch last := request.Messages[len(request.Messages)-1]; last.CallID {
	case "":
		return calculate("first", "6*5+6")
	case "first":
		return calculate("second", last.Text+"*2")
	default:
		return agent.Reply{Message: agent.Message{Text: "It is " + last.Text + "."}}, nil
	}
}

func Example() {
	calculating := agent.Agent{Model: twoRounds{}, Tools: []agent.Tool{calculator{}}, MaxSteps: 10}
	answer, err := calculating.Run(context.Background(), "What is (6*5+6)*2?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer)
	// Output:
	// {"expression":"6*5+6"} -> 36
	// {"expression":"36*2"} -> 72
	// It is 72.
}
