package run

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
)

// RequestMonitor tells the user about the requests that a run's agents send to the model. It is safe for concurrent
// use.
type RequestMonitor struct {
	// Trace, if set, gets each request in one Write.
	Trace    io.Writer
	Log      *journal.Writer
	Redactor *redact.Redactor

	tracing       sync.Mutex
	windowWarning sync.Once
}

func (m *RequestMonitor) trace(a *Agent, step int, body []byte) {
	if m.Trace == nil {
		return
	}
	text := bytes.NewBufferString(fmt.Sprintf("request of %s, step %d:\n", a.name(), step))
	if json.Indent(text, m.Redactor.JSON(withoutImageData(body)), "", "  ") != nil {
		return
	}
	m.tracing.Lock()
	defer m.tracing.Unlock()
	// The trace and the events may share a terminal. A trace that nobody can see is no reason to stop.
	_ = m.Log.Flush(context.Background())
	_, _ = m.Trace.Write(append(bytes.TrimSpace(text.Bytes()), '\n'))
}

func (m *RequestMonitor) warnOfWindow(finding string) {
	m.windowWarning.Do(func() { m.Log.Notice(journal.Root, finding+"; "+model.LargerWindow) })
}

// withoutImageData cuts the base64 of each PNG and JPEG after its beginning, so that a trace can be read.
func withoutImageData(body []byte) []byte {
	data := regexp.MustCompile(`((?:;base64,|"data":")(?:iVBORw0KGg|/9j/))[A-Za-z0-9+/=]+"`)
	return data.ReplaceAll(body, []byte(`$1…"`))
}
