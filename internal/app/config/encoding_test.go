package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestUTF16WithoutAMarkIsNeverPassedOver(t *testing.T) {
	const cause, remedy = "UTF-16 without a byte order mark", "save the file as UTF-8"
	unmarked := func(text string) string { return strings.TrimPrefix(asSaved(text)["UTF-16"], "\xff\xfe") }
	m := newMachine(t)

	m.write(".env", unmarked("MODEL_NAME=m\n"))
	m.contains(fmt.Sprint(m.load(Input{NeedsModel: true}).Warnings), ".env", cause, remedy)

	// The user's own file may hold a limit on risk, which applies under --config too.
	m.write(m.userFile, unmarked("max_risk: low\n"))
	m.write("other.yaml", "")
	m.contains(m.refusal(Input{}), m.userFile, cause, remedy)
	m.contains(m.refusal(Input{File: "other.yaml"}), m.userFile, cause, remedy)
}
