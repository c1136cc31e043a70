package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/risk"
)

// policySources is all that the policy is made from.
type policySources struct {
	// own is the user's file. named is that of --config, and is nil without it.
	own   parsedFile
	named *parsedFile
	// layered is set if named lies over own, and does not replace it.
	layered bool
	// matched are the profiles that match this machine, strictest first, and chosen is the one that the user named.
	matched []profile
	chosen  profile
}

func (p policySources) file() parsedFile {
	if p.named != nil {
		return *p.named
	}
	return p.own
}

// applyPolicy puts the policy's settings in force.
func (c *Config) applyPolicy(in Input, p policySources) []error {
	files := []parsedFile{p.own}
	if p.named != nil {
		files = append(files, *p.named)
	}
	c.profiles = profileEntries(p.file().profiles)
	var err error
	if p.matched, err = in.machine.matching(files...); err != nil {
		return []error{err}
	}
	var problems []error
	for _, s := range policySettings() {
		if s.Key == keyProfile {
			inFile := p.file().values[s.Key]
			if p.layered && len(inFile) == 0 && len(p.matched) == 0 {
				inFile = p.own.values[s.Key]
			}
			name := best(s.gather(inFile, in.Flags[s.Flag])...)
			problems = append(problems, c.chooseProfile(&p, name)...)
			continue
		}
		if in.Ask && s.Key == keyThreshold {
			s.Default = "low"
		}
		problems = append(problems, c.applyPolicySetting(s, p, in.Flags[s.Flag])...)
	}
	return problems
}

func (c *Config) chooseProfile(p *policySources, name value) []error {
	if name.text != "" {
		all := withBuiltIn(slices.Concat(p.own.profiles, p.file().profiles))
		chosen, ok := all[strings.ToLower(name.text)]
		if !ok {
			err := fmt.Errorf("%s: there is no profile %.40q; %s", name.source, name.text, hint(name.text, all))
			return []error{err}
		}
		p.chosen, c.Profile, c.ProfileSource = chosen, chosen.name, name.source
	}
	if len(p.matched) > 0 {
		first := p.matched[0]
		// The user's own file may name a profile for the machines that match none.
		if name.rank == rankFile && p.named == nil {
			p.chosen = profile{}
		}
		if p.chosen.name == "" || p.chosen.name == first.name {
			c.Profile, c.ProfileSource, p.chosen = first.name, first.why, profile{}
		} else {
			c.ProfileSource += fmt.Sprintf(", on top of %s: %s", first.name, first.why)
		}
	}
	if c.Profile != "" {
		c.values[keyProfile] = []value{{text: c.Profile, source: c.ProfileSource, rank: rankProfile}}
	}
	return nil
}

// applyPolicySetting first applies what the user's files and the matched profiles say, and then the rest, which may
// loosen neither a matched profile nor a file's max_risk.
func (c *Config) applyPolicySetting(s Setting, p policySources, flags []string) (problems []error) {
	apply := func(values ...value) {
		for _, v := range values {
			repeats := func(had value) bool { return had.text == v.text }
			if s.Shape == List && slices.ContainsFunc(c.values[s.Key], repeats) {
				continue
			}
			if err := c.apply(s, v); err != nil {
				problems = append(problems, s.invalid(v, err))
			}
		}
	}
	var rest []value
	if p.named != nil {
		rest = slices.Clone(p.named.values[s.Key])
		for _, again := range p.named.profiles {
			if slices.ContainsFunc(p.matched, func(m profile) bool { return m.name == again.name }) {
				rest = append(rest, again.values[s.Key]...)
			}
		}
	}
	rest = append(rest, p.chosen.values[s.Key]...)
	for _, v := range s.gather(nil, flags) {
		if v.rank == rankDefault {
			apply(v)
		} else {
			rest = append(rest, v)
		}
	}
	if p.named == nil || p.layered || len(p.matched) > 0 || s.Key == keyMaxRisk {
		apply(p.own.values[s.Key]...)
	}

	var lock string
	commonAllowlist := p.commonAllowlist()
	for _, m := range p.matched {
		for _, v := range m.values[s.Key] {
			if s.Key == keyAllowlist && !slices.Contains(commonAllowlist, v.text) {
				continue
			}
			unset := c.values[s.Key] == nil || best(c.values[s.Key]...).rank == rankDefault
			if s.Shape == List || unset || !c.loosens(s, v) || s.Key == keyLogPath && lock == "" {
				apply(v)
			}
		}
		if lock == "" && (len(m.values[s.Key]) > 0 || s.Key == keyAllowlist || s.Key == keyLogPath && c.LogPath != "") {
			lock = fmt.Sprintf("the profile %s, which was chosen by itself (%s) and can only be tightened",
				m.name, m.why)
		}
	}

	floor := *c
	floor.values = maps.Clone(c.values)
	for _, v := range rest {
		held := best(floor.values[s.Key]...)
		switch {
		case !floor.loosens(s, v):
		case lock != "":
			problems = append(problems, fmt.Errorf("%s %.200q would loosen %s of %s", v.source, v.text, s.Key, lock))
			continue
		case s.Key == keyMaxRisk && v.rank == rankProfile:
			continue
		case s.Key == keyMaxRisk:
			problems = append(problems, fmt.Errorf("%s %q: max_risk is %s (%s), and only that file can raise it",
				v.source, v.text, held.text, held.source))
			continue
		}
		apply(v)
		if s.Key == keyMaxRisk && v.rank <= rankProfile {
			floor.MaxRisk, floor.values[s.Key] = c.MaxRisk, c.values[s.Key]
		}
	}
	return problems
}

// commonAllowlist returns the globs that every matched profile has on its allowlist.
func (p policySources) commonAllowlist() []string {
	if len(p.matched) == 0 {
		return nil
	}
	common := p.matched[0].permissions()
	for _, m := range p.matched[1:] {
		common, _ = policy.Intersect(common, m.permissions())
	}
	return common.Rules.Allowlist
}

// loosens reports whether v would allow more than c does. A value that is not valid is left for apply to report.
func (c *Config) loosens(s Setting, v value) bool {
	next := Config{values: map[string][]value{}}
	if next.apply(s, v) != nil {
		return false
	}
	switch s.Key {
	case keyAllowlist:
		return !next.Within(permissions{Rules: risk.Rules{Allowlist: c.Rules.Allowlist}})
	case keyLogPath:
		return next.LogPath != c.LogPath
	}
	return !s.field.tightens(&next, c)
}
