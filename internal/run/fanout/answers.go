package fanout

import (
	"fmt"
	"os"

	"github.com/nestbox/nestbox/internal/journal"
)

// maxHeldAnswer is how many bytes of an answer stay in memory while its task waits for those before it.
const maxHeldAnswer = 4 << 10

// answers keeps longer ones in a file that has no name. The Map's mu guards it.
type answers struct {
	file *os.File
	size int64
	// places has each record whose answer is there.
	places map[*journal.MapTask]place
}

type place struct{ offset, size int64 }

// putAway takes a long answer out of its record. If the file cannot be written, it stays.
func (a *answers) putAway(record *journal.MapTask) {
	if len(record.Answer) <= maxHeldAnswer {
		return
	}
	if a.file == nil {
		file, err := os.CreateTemp("", "nestbox-answers-")
		if err != nil {
			return
		}
		_ = os.Remove(file.Name())
		a.file, a.places = file, map[*journal.MapTask]place{}
	}
	if size, err := a.file.WriteAt([]byte(record.Answer), a.size); err == nil {
		a.places[record], a.size, record.Answer = place{a.size, int64(size)}, a.size+int64(size), ""
	}
}

// whole returns a copy of a record, with its answer. If that cannot be read, it ends the run.
func (m *Map) whole(record *journal.MapTask) journal.MapTask {
	m.mu.Lock()
	defer m.mu.Unlock()
	whole := *record
	if at, away := m.answers.places[record]; away {
		answer := make([]byte, at.size)
		if _, err := m.answers.file.ReadAt(answer, at.offset); err != nil {
			m.Supervisor.Life.Fail(fmt.Errorf("cannot read a task's answer back: %w; `nestbox resume` has it", err))
			return whole
		}
		whole.Answer = string(answer)
	}
	return whole
}

// Close gives back the disk space of the answers. It follows Run and Records.
func (m *Map) Close() {
	if m.answers.file != nil {
		_ = m.answers.file.Close()
	}
}
