package clock

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Off is a time limit that is turned off.
const Off time.Duration = -1

// ParseLimit reads a time limit as people write it. A bare number is seconds, and 0 is Off.
func ParseLimit(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if text == "off" || text == "none" || text == "unlimited" {
		return Off, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	if days, err := strconv.ParseFloat(strings.TrimSuffix(text, "d"), 64); err == nil {
		text = strconv.FormatFloat(24*days, 'f', -1, 64) + "h"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, errors.New("write a time such as 30, 30s, 5m or 1h30m, or off")
	}
	if duration == 0 {
		return Off, nil
	}
	return duration, nil
}
