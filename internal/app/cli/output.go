package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/app/tui"
)

// say prints a message of nestbox's own. It may quote a model, a server or a container.
func say(text string) { fmt.Fprintln(os.Stderr, "nestbox: "+tui.Safe(text)) }

func jsonLines() *json.Encoder {
	encoder := json.NewEncoder(tui.SafeJSON(os.Stdout))
	encoder.SetEscapeHTML(false)
	return encoder
}

func printAnswer(answer string) error {
	if answer == "" {
		say("the model ended without an answer")
		return nil
	}
	// A script gets the answer as it came.
	if tui.IsTerminal(os.Stdout) {
		answer = tui.Answer(answer)
	}
	_, err := fmt.Println(strings.TrimSuffix(answer, "\n"))
	return err
}
