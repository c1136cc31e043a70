package verify

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
)

// Record returns the Check as the journal has it, or nil if it asks nothing.
func (c Check) Record() *journal.Check {
	if c.IsZero() {
		return nil
	}
	return &journal.Check{
		Until: c.Until, Tries: c.Tries, TimeoutMS: milliseconds(c.Timeout), Protect: c.Protect, Schema: c.Schema,
		Attempts: c.Attempts, Pick: c.Pick,
	}
}

func milliseconds(limit time.Duration) int64 {
	if limit < 0 {
		return -1
	}
	return limit.Milliseconds()
}

// FromRecord is the reverse of Record. r may be nil.
func FromRecord(r *journal.Check) Check {
	if r == nil {
		return Check{}
	}
	return Check{
		Until: r.Until, Tries: r.Tries, Timeout: time.Duration(r.TimeoutMS) * time.Millisecond, Protect: r.Protect,
		Schema: r.Schema, Attempts: r.Attempts, Pick: r.Pick,
	}
}

// Or returns the Check with each part that is zero taken from another.
func (c Check) Or(other Check) Check {
	if len(c.Protect) == 0 {
		c.Protect = other.Protect
	}
	return Check{
		Until: cmp.Or(c.Until, other.Until), Tries: cmp.Or(c.Tries, other.Tries),
		Timeout: cmp.Or(c.Timeout, other.Timeout),
		Protect: c.Protect, Schema: cmp.Or(c.Schema, other.Schema), Attempts: cmp.Or(c.Attempts, other.Attempts),
		Pick: cmp.Or(c.Pick, other.Pick),
	}
}

// Resuming is Or with the check of a resumed run, which may be nil. It fails if a part that it takes is incomplete.
func (c Check) Resuming(recorded *journal.Check) (Check, error) {
	merged := c.Or(FromRecord(recorded))
	redacted := func(text string) bool { return strings.Contains(text, redact.Mark) }
	if c.Until == "" && redacted(merged.Until) ||
		len(c.Protect) == 0 && slices.ContainsFunc(merged.Protect, redacted) ||
		c.Schema == "" && redacted(merged.Schema) {
		return merged, errors.New("the run's check held a --secret value, which the journal does not keep; " +
			"give its flags again")
	}
	return merged, nil
}
