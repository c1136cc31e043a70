package orchestrator_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/nestbox/nestbox/orchestrator"
)

// This program has an agent work in the current repository, and then runs the tests itself, in the same sandbox.
func Example() {
	ctx := context.Background()
	model, err := orchestrator.NewModel(orchestrator.ModelOptions{
		Provider: "openai", APIKey: os.Getenv("OPENAI_API_KEY"), Model: os.Getenv("NESTBOX_MODEL"),
	})
	if err != nil {
		log.Fatal(err)
	}
	run, err := orchestrator.Start(ctx, orchestrator.Options{
		Model:   model,
		Network: orchestrator.Network{Allow: []string{"@go"}},
		Budget:  orchestrator.Budget{Tokens: 500_000},
	})
	if err != nil {
		log.Fatal(err)
	}

	answer, err := run.Turn(ctx, "Make the failing test pass.")
	if err == nil {
		fmt.Println(answer)
		result, execErr := run.Exec(ctx, orchestrator.Command{Argv: []string{"go", "test", "./..."}, Stdout: os.Stdout})
		fmt.Println("go test ended with", result.ExitCode)
		err = execErr
	}
	if err := errors.Join(err, run.End(err)); err != nil {
		log.Fatalf("%v; `nestbox undo %s` takes the changes back", err, run.ID())
	}
}
