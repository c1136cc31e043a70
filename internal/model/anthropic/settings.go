package anthropic

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
	"github.com/nestbox/nestbox/internal/model/signed"
)

// The types of the thinking parameter.
const (
	adaptive = "adaptive"
	budgeted = "enabled"
	disabled = "disabled"
)

// The first versions of Claude, times ten, that think, that think adaptively, and that take no temperature.
const (
	firstThinking, firstAdaptive, firstWithoutTemperature = 37, 46, 47
	// newest stands for a Claude whose name has no version.
	newest = 99
)

const minBudget = 1024

// settings are the form of one request: the parameters that this model takes.
type settings struct {
	quirks
	model string
	// origin names the server that the reply's thinking may be sent back to.
	origin      string
	limit       int
	temperature *float64
	thinking    *thinking
	effort      effort.Level
	plan        signed.Plan
}

type thinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens,omitempty"`
	Display string `json:"display,omitempty"`
}

func newSettings(config model.Config, learned quirks) settings {
	s := settings{quirks: learned, model: config.Model, origin: config.Origin() + " " + api, limit: config.MaxTokens}
	if s.ceiling > 0 {
		s.limit = min(s.limit, s.ceiling)
	}
	version := claudeVersion(config.Model)
	s.chooseThinking(config, version)
	thinks := s.thinking != nil && s.thinking.Type != disabled
	if t := config.Temperature; t != nil && !thinks && !s.noTemperature && version < firstWithoutTemperature {
		s.temperature = new(min(*t, 1))
	}
	return s
}

// chooseThinking makes Claude think unless the user has turned that off. Another maker's model is left alone unless
// the user has named a level.
func (s *settings) chooseThinking(config model.Config, version int) {
	level, isClaude := config.Effort, version > 0
	switch {
	case isClaude && version < firstThinking, !isClaude && level == "":
	case level == effort.None && !s.alwaysThinks:
		s.thinking = &thinking{Type: disabled}
	case !s.noAdaptive && (!isClaude || version >= firstAdaptive || s.noBudget):
		s.thinking = &thinking{Type: adaptive}
		if !s.noDisplay {
			// New models otherwise hide the text, and send nothing for as long as they think.
			s.thinking.Display = "summarized"
		}
		refused := s.refusedEfforts.With(effort.None).With(effort.Minimal)
		if config.Provider != model.OpenRouter && len(config.Traits.Efforts) > 0 {
			refused |= effort.AllBut(config.Traits.Efforts)
		}
		s.effort = level.Avoiding(refused)
	case !s.noBudget && level != effort.None && s.limit >= 2*minBudget:
		s.thinking = &thinking{Type: budgeted, Budget: budget(cmp.Or(level, effort.Medium), s.limit)}
	}
}

// budget returns the tokens that an older model may think for. It leaves a part of the reply limit for the answer.
func budget(level effort.Level, limit int) int {
	tokens := map[effort.Level]int{
		effort.Minimal: 1, effort.Low: 2, effort.Medium: 8, effort.High: 16, effort.XHigh: 24, effort.Max: 32,
	}[level] * minBudget
	return min(tokens, limit/2)
}

// claudeVersion returns 45 for claude-haiku-4-5 or anthropic/claude-4.5-haiku, and 0 for another maker's model.
func claudeVersion(name string) int {
	name = strings.ToLower(name)
	if !strings.Contains(name, "claude") {
		return 0
	}
	match := regexp.MustCompile(`claude-(?:[a-z]+-)?(\d)(?:[-.](\d))?\b`).FindStringSubmatch(name)
	if match == nil {
		return newest
	}
	version, _ := strconv.Atoi(match[1] + cmp.Or(match[2], "0"))
	return version
}
