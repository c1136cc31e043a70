// Package effort names how hard a model reasons, in the words that the providers share.
package effort

import (
	"fmt"
	"slices"
	"strings"
)

// Level is an amount of reasoning. The zero value leaves the choice to the dialect.
type Level string

// The levels, lowest first.
const (
	None    Level = "none"
	Minimal Level = "minimal"
	Low     Level = "low"
	Medium  Level = "medium"
	High    Level = "high"
	XHigh   Level = "xhigh"
	Max     Level = "max"
)

// Names lists the levels for people.
const Names = "none, minimal, low, medium, high, xhigh or max"

func (l Level) rank() int { return slices.Index(levels(), l) }

func levels() []Level { return []Level{None, Minimal, Low, Medium, High, XHigh, Max} }

// Parse returns the level of a name in any case, and the zero Level for "".
func Parse(name string) (Level, error) {
	if level := Level(strings.ToLower(name)); level == "" || level.rank() >= 0 {
		return level, nil
	}
	return "", fmt.Errorf("write %s", Names)
}

// Set is a set of levels. The zero value is empty.
type Set uint8

// With returns the set with a level added, which must not be the zero Level.
func (s Set) With(l Level) Set { return s | 1<<l.rank() }

// AllBut returns the levels that are not named.
func AllBut(names []string) Set {
	var others Set
	for _, level := range levels() {
		if !slices.Contains(names, string(level)) {
			others = others.With(level)
		}
	}
	return others
}

// Avoiding returns the first level from l towards Medium that is not refused, or the zero Level if there is none.
// Every model that has levels has those in the middle.
func (l Level) Avoiding(refused Set) Level {
	for l != "" && refused.With(l) == refused {
		switch {
		case l == Medium:
			return ""
		case l.rank() < Medium.rank():
			l = levels()[l.rank()+1]
		default:
			l = levels()[l.rank()-1]
		}
	}
	return l
}
