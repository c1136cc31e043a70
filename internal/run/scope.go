package run

import (
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
)

// Scope is what all parts of one run have in common: its record, its secrets and its lifetime.
type Scope struct {
	// Log ends the Life when it fails, since nothing may happen off the record.
	Log      *journal.Writer
	Redactor *redact.Redactor
	Life     Life
}
