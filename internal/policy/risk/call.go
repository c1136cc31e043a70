package risk

import (
	"slices"
	"strings"
	"sync"
)

// rule is a row of the table. Every row that fits a command applies.
type rule struct {
	names string // programs
	verbs string // if set, an operand must be one of these
	flags string // if set, one of these must be given
	tier  Tier
	why   string
	check func(call) // for what the columns cannot say
}

// call is a simple command being rated.
type call struct {
	r    *rater
	sc   scope
	name string
	args []word
}

// index is built on first use, since the guest shares this binary and never rates.
var index struct {
	once  sync.Once
	rules map[string][]rule
}

func rulesFor(name string) []rule {
	index.once.Do(func() {
		index.rules = map[string][]rule{}
		for _, row := range slices.Concat(programs(), gitCommands()) {
			for name := range strings.FieldsSeq(row.names) {
				index.rules[name] = append(index.rules[name], row)
			}
		}
	})
	if rows := index.rules[name]; rows != nil {
		return rows
	}
	if strings.HasPrefix(name, "mkfs.") {
		return index.rules["mkfs"]
	}
	if base := strings.TrimRight(name, "0123456789."); among("python pypy perl ruby php lua pip ksh", base) {
		return index.rules[base]
	}
	return nil
}

func (c call) apply() {
	rows := rulesFor(c.name)
	if rows == nil {
		c.raise(Medium, "is not known to only read")
	}
	for _, row := range rows {
		if row.flags != "" && !c.has(row.flags) ||
			row.verbs != "" && !slices.ContainsFunc(c.args, func(w word) bool { return among(row.verbs, w.text) }) {
			continue
		}
		if row.tier > Low {
			c.raise(row.tier, row.why)
		}
		if row.check != nil {
			row.check(c)
		}
	}
}

func (c call) raise(tier Tier, why string) {
	reason := printable(strings.Replace(c.name, "git/", "git ", 1)) + " " + why
	if tier == Forbidden {
		c.sc.stage.deny(reason)
	} else {
		c.r.raise(tier, reason)
	}
}

func (c call) has(flags string) bool {
	for _, a := range c.args {
		if a.text == "--" {
			break
		}
		if isFlag(a.text, flags) {
			return true
		}
	}
	return false
}
