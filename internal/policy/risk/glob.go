package risk

import (
	"fmt"
	"slices"
	"strings"
)

// stage is one command of a pipeline. It collects the reasons to forbid the command until the whole pipeline can be
// compared with the allowlist.
type stage struct {
	forms     []string // the command as written, and inside each of its wrappers
	denied    []string
	downloads bool
	runsInput bool // runs a download that arrives on stdin
	output    *word
	names     []word // patterns for the files whose names it prints, where those are known
}

func (s *stage) deny(reason string) { s.denied = append(s.denied, reason) }

func (s *stage) record(name string, argv []word) {
	var args strings.Builder
	for _, w := range argv[1:] {
		args.WriteString(" " + w.shown)
	}
	s.forms = append(s.forms, name+args.String())
	if argv[0].shown != name {
		s.forms = append(s.forms, argv[0].shown+args.String())
	}
}

// CheckGlob reports why a glob for Rules could never match.
func CheckGlob(glob string) error {
	if slices.Contains(splitGlob(glob), "") {
		return fmt.Errorf("the glob %q has an empty command; write one such as \"curl *|sh\"", glob)
	}
	return nil
}

func splitGlob(glob string) []string {
	parts := strings.Split(glob, "|")
	for i, p := range parts {
		parts[i] = strings.Join(strings.Fields(p), " ")
	}
	return parts
}

// match knows only * and ?, so that the brackets and backslashes of commands need no escaping.
func match(glob, text string) bool {
	pat, s := []rune(glob), []rune(text)
	p, i, star, mark := 0, 0, -1, 0
	for i < len(s) {
		switch {
		case p < len(pat) && pat[p] == '*':
			star, mark = p, i
			p++
		case p < len(pat) && (pat[p] == '?' || pat[p] == s[i]):
			p, i = p+1, i+1
		case star >= 0:
			mark++
			p, i = star+1, mark
		default:
			return false
		}
	}
	return strings.Trim(string(pat[p:]), "*") == ""
}

// matches lets "git push *" match a bare "git push". When loose, "sh" also matches "sh -s".
func (s *stage) matches(glob string, loose bool) bool {
	return slices.ContainsFunc(s.forms, func(form string) bool {
		return match(glob, form) || match(glob, form+" ") || loose && match(glob+" *", form)
	})
}

// allowed reports whether one allowlist glob covers the stages from first to last, command for command.
func (r *rater) allowed(stages []stage, first, last int) bool {
	for _, glob := range r.rules.Allowlist {
		parts := splitGlob(glob)
		for start := max(0, last+1-len(parts)); start <= first && start+len(parts) <= len(stages); start++ {
			n := 0
			for n < len(parts) && stages[start+n].matches(parts[n], false) {
				n++
			}
			if n == len(parts) {
				return true
			}
		}
	}
	return false
}

// applyGlobs applies the user's globs to a finished pipeline.
func (r *rater) applyGlobs(stages []stage) {
	forbid := func(first, last int, reason string) {
		if r.allowed(stages, first, last) {
			r.raiseAlone(reason + " (allowlisted)")
		} else {
			r.raise(Forbidden, reason)
		}
	}
	for i, s := range stages {
		for _, reason := range s.denied {
			forbid(i, i, reason)
		}
		if s.runsInput {
			source := slices.IndexFunc(stages[:i], func(s stage) bool { return s.downloads })
			if source < 0 {
				source = i
			}
			forbid(source, i, "runs a download as code")
		}
	}
	// A forbidden glob skips stages, so that putting tee in between does not escape it.
	for _, glob := range r.rules.Forbidden {
		parts := splitGlob(glob)
		// next[n] is the stage at which part n matched last. It only moves on, so the search is linear.
		next := make([]int, len(parts))
		for first := range stages {
			if !stages[first].matches(parts[0], true) {
				continue
			}
			last := first
			for n := 1; n < len(parts) && last < len(stages); n++ {
				next[n] = max(next[n], last+1)
				for next[n] < len(stages) && !stages[next[n]].matches(parts[n], true) {
					next[n]++
				}
				last = next[n]
			}
			if last < len(stages) {
				forbid(first, last, "matches the forbidden pattern "+printable(glob))
			}
		}
	}
}
