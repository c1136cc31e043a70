// Package number reads whole numbers as people write them in flags and settings.
package number

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ParseCount takes 10_000, 10k and 10m too.
func ParseCount(text string, least int) (int, error) {
	digits := strings.ToLower(strings.ReplaceAll(text, "_", ""))
	// An exponent is exact where a product is not: 4.1 * 1e6 is no whole number.
	if rest, ok := strings.CutSuffix(digits, "k"); ok {
		digits = rest + "e3"
	} else if rest, ok := strings.CutSuffix(digits, "m"); ok {
		digits = rest + "e6"
	} else if _, fraction, ok := strings.Cut(digits, "."); ok && len(fraction) == 3 {
		return 0, errors.New("write the number without a separator for thousands")
	}
	n, err := strconv.ParseFloat(digits, 64)
	if err != nil || n != math.Trunc(n) || n < float64(least) || n > 1e15 {
		return 0, fmt.Errorf("write a whole number of at least %d", least)
	}
	return int(n), nil
}
