package config

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// ParseRetention reads how long, and up to what size, snapshots are kept. 0 keeps none, and off all.
func ParseRetention(ageText, sizeText string) (age time.Duration, size int64, err error) {
	age, ageErr := parseDuration(ageText)
	if ageErr != nil {
		ageErr = fmt.Errorf("--max-age %q: %w", ageText, ageErr)
	}
	size, sizeErr := parseSize(sizeText, 0)
	if sizeErr != nil {
		sizeErr = fmt.Errorf("--max-size %q: %w", sizeText, sizeErr)
	}
	age, size = max(age, 0), max(size, 0)
	if isOff(ageText) {
		age = math.MaxInt64
	}
	if isOff(sizeText) {
		size = math.MaxInt64
	}
	return age, size, errors.Join(ageErr, sizeErr)
}
