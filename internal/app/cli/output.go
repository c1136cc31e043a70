package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
)

// say prints a message from nestbox itself on stderr. It escapes the text, which may quote a model, a server or a
// container.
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
	// A script gets the answer unchanged.
	if tui.IsTerminal(os.Stdout) {
		answer = tui.Answer(answer)
	}
	_, err := fmt.Println(strings.TrimSuffix(answer, "\n"))
	return err
}

// warn prints warnings, unless the log level hides them.
func warn(cfg *config.Config, warnings ...string) {
	if cfg.LogLevel == config.LogError {
		return
	}
	for _, warning := range warnings {
		say(warning)
	}
}
