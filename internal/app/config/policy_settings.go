package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/base/suggest"
	"github.com/nestbox/nestbox/internal/policy/risk"
)

const (
	keyProfile       = "security.profile"
	keyThreshold     = "security.risk_threshold"
	keyMaxRisk       = "security.max_risk"
	keyForbidden     = "security.forbidden_commands"
	keyAllowlist     = "security.allowlist"
	keyDoubleConfirm = "security.require_double_confirm"
	keyFullOutput    = "logging.full_output"
	keyLogPath       = "logging.path"
)

// policySettings returns the settings that a profile can set, and the one that names the profile.
func policySettings() []Setting {
	return []Setting{
		{Flag: "profile", Key: keyProfile, Group: GroupPolicy, Otherwise: "the one that matches this machine, if any",
			Usage: "apply the policy profile `NAME`: dev, test, prod or one of your own",
			field: into(func(c *Config) *string { return &c.Profile }, asIs, nil)},
		{Flag: "approve", Key: keyThreshold, Group: GroupPolicy, Default: "medium",
			Usage:       "run commands up to this risk `TIER` without asking: none, low, medium or high",
			field:       permission(func(p *permissions) *risk.Tier { return &p.Approve }, parseThreshold),
			toFileValue: thresholdFor},
		{Flag: "max-risk", Key: keyMaxRisk, Group: GroupPolicy, Default: "high",
			Usage: "refuse commands above this risk `TIER`; a lower limit in the configuration file still holds",
			field: permission(func(p *permissions) *risk.Tier { return &p.MaxRisk }, parseTier)},
		{Key: keyForbidden, Group: GroupPolicy, Shape: List,
			field: permissionList(func(p *permissions) *[]string { return &p.Rules.Forbidden }, parseCommandGlob)},
		{Key: keyAllowlist, Group: GroupPolicy, Shape: List,
			field: permissionList(func(p *permissions) *[]string { return &p.Rules.Allowlist }, parseCommandGlob)},
		{Key: keyDoubleConfirm, Group: GroupPolicy, Shape: List,
			field: permissionList(func(p *permissions) *[]string { return &p.Rules.DoubleConfirm }, parseProgram)},
		{Flag: "full-output", Key: keyFullOutput, Group: GroupPolicy, Shape: Switch, Default: "false",
			Usage: "keep each command's whole output in the journal",
			field: permission(func(p *permissions) *bool { return &p.FullOutput }, parseSwitch)},
		{Flag: "log-path", Key: keyLogPath, Group: GroupLogging,
			Usage: "also append an audit record of each command to `FILE`",
			field: into(func(c *Config) *string { return &c.LogPath }, asPath, nil), path: true},
	}
}

func parseTier(text string) (risk.Tier, error) {
	tier, err := risk.ParseTier(text)
	if err != nil || tier == risk.Forbidden {
		return risk.None, oneOf(text, "none", "low", "medium", "high")
	}
	return tier, nil
}

// parseThreshold reads the lowest tier that needs approval, and returns the highest that does not. A bare "none" is
// refused, since it may mean that nothing needs approval, or --approve none, with which everything does.
func parseThreshold(text string) (risk.Tier, error) {
	if strings.EqualFold(text, "none-asks") {
		return risk.High, nil
	}
	tier, err := risk.ParseTier(text)
	if err != nil {
		return risk.None, oneOf(text, "low", "medium", "high", "forbidden")
	} else if tier == risk.None {
		return risk.None, errors.New("write low for every command to ask, or forbidden for none to ask")
	}
	return tier - 1, nil
}

// thresholdFor turns a value of --approve into one of risk_threshold.
func thresholdFor(approve string) (string, error) {
	tier, err := parseTier(approve)
	return (tier + 1).String(), err
}

func oneOf(text string, names ...string) error {
	if near := suggest.Closest(strings.ToLower(text), names); near != "" {
		return fmt.Errorf("did you mean %s?", near)
	}
	return fmt.Errorf("write %s or %s", strings.Join(names[:len(names)-1], ", "), names[len(names)-1])
}

func parseCommandGlob(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", errors.New(`write a glob such as "curl *|sh"`)
	}
	return text, risk.CheckGlob(text)
}

func parseProgram(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" || strings.ContainsAny(text, " \t\n,") {
		return "", errors.New("write each program's name by itself, as in [rm, dd]")
	}
	return text, nil
}
