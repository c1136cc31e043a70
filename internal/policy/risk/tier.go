// Package risk rates a shell script's risk. The container is the boundary; a rating catches mistakes, and decides
// when a person must approve a command.
package risk

import (
	"fmt"
	"slices"
	"strings"
)

// Tier is a level of risk. None is below every command, and serves as a threshold.
type Tier int

// The tiers, lowest first.
const (
	None Tier = iota
	Low
	Medium
	High
	Forbidden
)

var tierNames = [...]string{"none", "low", "medium", "high", "forbidden"}

func (t Tier) String() string { return tierNames[t] }

// ParseTier reads a tier's name, in any case.
func ParseTier(text string) (Tier, error) {
	if i := slices.Index(tierNames[:], strings.ToLower(strings.TrimSpace(text))); i >= 0 {
		return Tier(i), nil
	}
	return None, fmt.Errorf("%q is no tier; write none, low, medium or high", text)
}

// Rating is a script's tier, with the reasons for it.
type Rating struct {
	Tier Tier
	// Reasons reach the model in a command's result, which a replay compares with its recording. Their wording must
	// therefore not change, even where it says "folder".
	Reasons []string
	// Unrated marks a script that is forbidden because it is past a limit, which its one reason names.
	Unrated bool

	// findings holds the risks of all tiers.
	findings []finding
}

// Rules are the user's additions to the table.
type Rules struct {
	// Forbidden and Allowlist are globs over parsed pipelines. What is forbidden and on the allowlist is high.
	Forbidden, Allowlist []string
	// DoubleConfirm names programs that are at least high.
	DoubleConfirm []string
}

// Environment describes where a script would run.
type Environment struct {
	UID int
	// Dir is the absolute directory that it starts in, and Home its $HOME.
	Dir, Home string
	// NotUndoable reports whether an absolute path is an existing file that undo does not cover. It may be nil.
	NotUndoable func(path string) bool
	// Uncovered says that undo is off, so that overwriting a path which cannot be worked out is high too.
	Uncovered bool
	// Sandbox is nil where a command is rated by its form alone.
	Sandbox *Sandbox
}
