package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// BashArguments are those of a call of the bash tool.
type BashArguments struct {
	Script, Risk string
	// Timeout is zero unless the call asks for one.
	Timeout time.Duration
}

// bashParameters returns the JSON Schema of the arguments.
func bashParameters(limits Limits) json.RawMessage {
	timeout := "Optional. Seconds after which the command is stopped."
	if usual := limits.callTimeout(0); usual > 0 {
		timeout += fmt.Sprintf(" The default is %g.", usual.Seconds())
	}
	if limits.MaxTimeout > 0 {
		timeout += fmt.Sprintf(" The most is %g.", limits.MaxTimeout.Seconds())
	}
	return json.RawMessage(`{"type":"object","properties":{` +
		`"command":{"type":"string","description":"The script. It may have many lines."},` +
		`"timeout":{"type":"number","description":"` + timeout + `"},` +
		`"risk_level":{"type":"string","enum":["low","medium","high"],` +
		`"description":"Optional. It can raise the rating that the command gets, never lower it."}},` +
		`"required":["command"]}`)
}

// ParseBashArguments reads the arguments of a call. An error is worded for the model.
func ParseBashArguments(arguments string) (BashArguments, error) {
	var parsed struct {
		Command *string `json:"command"`
		// A value of the wrong type is no reason to refuse the command.
		Risk    json.RawMessage `json:"risk_level"`
		Timeout json.RawMessage `json:"timeout"`
	}
	err := json.Unmarshal([]byte(arguments), &parsed)
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case wrongType:
		err = errors.New(`the arguments must be an object whose "command" is a string`)
	case err != nil:
		err = fmt.Errorf("the arguments are not valid JSON (%w)", err)
	case parsed.Command == nil || strings.TrimSpace(*parsed.Command) == "":
		err = errors.New(`the argument "command" is missing or empty`)
	case strings.Contains(*parsed.Command, "\x00"):
		err = errors.New(`the command holds a NUL character, which a shell cannot read; use printf '\0'`)
	default:
		return BashArguments{
			Script: *parsed.Command, Risk: strings.Trim(string(parsed.Risk), `"`),
			Timeout: parseTimeout(strings.Trim(string(parsed.Timeout), `"`)),
		}, nil
	}
	return BashArguments{},
		fmt.Errorf(`%w. Nothing was run. Call bash with a JSON object such as {"command": "ls"}`, err)
}

// parseTimeout reads seconds, or a duration such as 10m. Anything else is zero.
func parseTimeout(text string) time.Duration {
	const year = 365 * 24 * 60 * 60
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, year) * float64(time.Second))
	}
	duration, _ := time.ParseDuration(text)
	return max(min(duration, year*time.Second), 0)
}
