package journal

import (
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
)

// An addendum records work of a run that was secured only after the run was over. It is a journal of its own beside the
// run's, since that one is never written again, and may end in a torn line.
const addendumPrefix = "addendum-"

// CreateAddendum starts an addendum to a run's journal. Its other arguments are those of Create.
func CreateAddendum(
	stateDir, run string, redactor *redact.Redactor, events io.Writer, failed func(error),
) (*Writer, error) {
	now, path := time.Now(), Path(stateDir, run)
	// The run's age is counted from here, or the next `nestbox clean` could prune what has just been recovered.
	_ = os.Chtimes(path, now, now)
	name := addendumPrefix + now.UTC().Format("20060102-150405.000000000") + ".jsonl"
	return create(stateDir, filepath.Join(filepath.Dir(path), name), run, redactor, events, failed)
}

// Addenda yields the events of all addenda to the journal at path, oldest first, and stops after the first error.
func Addenda(path string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		entries, _ := os.ReadDir(filepath.Dir(path))
		for _, entry := range entries {
			name := entry.Name()
			if strings.HasPrefix(name, addendumPrefix) && !yieldFile(filepath.Join(filepath.Dir(path), name), yield) {
				return
			}
		}
	}
}

// LastRecovered returns the root's last change set in the addenda to the journal at path, or nil.
func LastRecovered(path string) (last *Changes, err error) {
	for event, err := range Addenda(path) {
		if err != nil {
			return nil, err
		}
		if changes, ok := event.(*Changes); ok && changes.Agent == Root {
			last = changes
		}
	}
	return last, nil
}

func yieldFile(path string, yield func(Event, error) bool) (more bool) {
	file, err := os.Open(path)
	if err != nil {
		yield(nil, err)
		return false
	}
	defer file.Close()
	for event, err := range Events(file) {
		if err != nil {
			yield(nil, fmt.Errorf("cannot read %s: %w", path, err))
			return false
		}
		if !yield(event, nil) {
			return false
		}
	}
	return true
}
