// Package remedy lets an error carry the part of its text that says what the user can do, so that a reader who cannot
// do that, such as a model, can be told something else.
package remedy

import "errors"

type carrier interface {
	error
	Remedy() string
}

// Of returns the remedy of the first error in a chain that has the method Remedy, or "".
func Of(err error) string {
	if found, ok := errors.AsType[carrier](err); ok {
		return found.Remedy()
	}
	return ""
}

// Mark returns err with a remedy, which is a part of its text.
func Mark(err error, remedy string) error { return marked{err, remedy} }

type marked struct {
	error
	remedy string
}

func (m marked) Remedy() string { return m.remedy }
func (m marked) Unwrap() error  { return m.error }
