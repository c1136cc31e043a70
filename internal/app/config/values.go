package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/number"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/egress"
)

// Off is the value of a limit that is turned off.
const Off = -1

func isOff(text string) bool {
	switch strings.ToLower(text) {
	case "off", "none", "unlimited":
		return true
	}
	return false
}

// parseSize takes 0 for off, as docker does.
func parseSize(text string, least int64) (int64, error) {
	if isOff(text) || text == "0" {
		return Off, nil
	}
	size, err := units.RAMInBytes(strings.TrimSuffix(text, "i"))
	if err != nil || size < 0 || size == math.MaxInt64 {
		return 0, errors.New("write a size such as 512m or 2g, or off")
	}
	if size < least {
		return 0, fmt.Errorf("the least is %s; a number without a unit, such as m or g, counts bytes",
			units.BytesSize(float64(least)))
	}
	return size, nil
}

func parseDuration(text string) (time.Duration, error) { return clock.ParseLimit(text) }

func parseCountOrOff(text string, least int) (int, error) {
	if isOff(text) {
		return Off, nil
	}
	n, err := number.ParseCount(text, least)
	if err != nil {
		return 0, fmt.Errorf("%w, or off", err)
	}
	return n, nil
}

func parseCPUs(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case isOff(text), err == nil && n == 0:
		return Off, nil
	case err != nil || !(n >= 0.01 && n <= 1e6):
		return 0, errors.New("write a number of at least 0.01, such as 2 or 0.5, or off")
	}
	return n, nil
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("write true or false")
}

// parseMount reads SRC[:DST][:rw|:ro] from the right, so that SRC may hold colons.
func parseMount(text string) (policy.Mount, error) {
	var m policy.Mount
	text, m.Writable = strings.CutSuffix(text, ":rw")
	if !m.Writable {
		text = strings.TrimSuffix(text, ":ro")
	}
	m.Source = expandHome(text)
	if i := strings.LastIndex(text, ":"); i >= 0 {
		if _, err := os.Lstat(m.Source); err != nil {
			m.Source, m.Target = expandHome(text[:i]), text[i+1:]
			if !filepath.IsAbs(m.Target) {
				return m, errors.New("write SRC[:DST][:rw], where DST is an absolute path")
			}
		}
	}
	if m.Source == "" {
		return m, errors.New("write SRC[:DST][:rw]")
	}
	return m, nil
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

func notInName(r rune) bool {
	return r != '_' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
}

func isName(text string) bool {
	return text != "" && (text[0] < '0' || text[0] > '9') && !strings.ContainsFunc(text, notInName)
}

// parseEnv reads NAME=VALUE, or NAME for the value that this process has.
func parseEnv(text string) (string, error) {
	name, _, hasValue := strings.Cut(text, "=")
	if !isName(name) {
		return "", errors.New("write NAME or NAME=VALUE, with a name of letters, digits and _")
	}
	if hasValue {
		return text, nil
	}
	value, set := os.LookupEnv(name)
	if !set && isExportedValue(name) {
		return "", errors.New("that is a variable's value; write its name, without $")
	} else if !set {
		return "", fmt.Errorf("%s is not set here; export it, or write %[1]s=VALUE", name)
	}
	return name + "=" + value, nil
}

// shortestSecret is the least that can be redacted without mangling ordinary output.
const shortestSecret = 4

// parseSecret reads a variable's name, and returns NAME=VALUE.
func parseSecret(text string) (string, error) {
	if strings.Contains(text, "=") {
		return "", errors.New("export the variable and write only its NAME, " +
			"so that the value is in no file or list of processes")
	}
	if !isName(text) {
		return "", errors.New("write a variable's NAME, of letters, digits and _")
	}
	if _, set := os.LookupEnv(text); !set && !isExportedValue(text) {
		return "", errors.New("it is not set here; export it")
	}
	entry, err := parseEnv(text)
	if _, value, _ := strings.Cut(entry, "="); err == nil && utf8.RuneCountInString(value) < shortestSecret {
		return "", errors.New("its value has under 4 characters, too few to redact; if it is no secret, use --env")
	}
	return entry, err
}

func parseNetwork(text string) (open bool, err error) {
	switch strings.ToLower(text) {
	case "none":
		return false, nil
	case "open":
		return true, nil
	}
	return false, errors.New("write none or open; --allow-host allows single hosts")
}

func parseHostRule(text string) (string, error) {
	text = strings.TrimSpace(text)
	_, err := egress.ParseRules(text)
	return text, err
}

func addPushRule(c *Config, text string) error {
	allow, deny, err := egress.PushRules(strings.TrimSpace(text))
	if err == nil {
		c.Network.Allow, c.Network.Deny = append(c.Network.Allow, allow), append(c.Network.Deny, deny)
	}
	return err
}

func parsePublish(text string) (string, error) {
	_, err := policy.ParsePublish(text)
	return strings.TrimSpace(text), err
}

func parseGlob(text string) (string, error) {
	if text == "" || !doublestar.ValidatePattern(text) {
		return "", errors.New("write a glob such as *.pem or deploy/**/secrets.yaml")
	}
	if strings.Contains(text, ", ") {
		return "", errors.New("give each glob by itself, and no space after a comma in {a,b}")
	}
	// Each {a,b} multiplies the time that a match takes.
	if len(text) > 256 || strings.Count(text, "{") > 3 {
		return "", errors.New("write a glob of at most 256 characters and 3 {…} groups")
	}
	return text, nil
}

// LogLevel says how much is shown on stderr.
type LogLevel string

// The levels, quietest first.
const (
	LogError LogLevel = "error"
	LogWarn  LogLevel = "warn"
	LogInfo  LogLevel = "info"
)

func parseLogLevel(text string) (LogLevel, error) {
	switch level := LogLevel(strings.ToLower(text)); level {
	case LogError, LogWarn, LogInfo:
		return level, nil
	case "warning":
		return LogWarn, nil
	}
	return "", errors.New("write error, warn or info")
}
