package orchestrator

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
)

// wrapped is a caller's own Model around another. It notes whether it was given a shrunk history.
type wrapped struct {
	agent.Model
	shrunk *bool
}

func (m wrapped) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	*m.shrunk = *m.shrunk || request.Shrunk
	return m.Model.Complete(ctx, request)
}

func TestAWrappedModelKeepsItsKeySecretAndTakesTheRest(t *testing.T) {
	const key = "sk-a-key-of-the-test"
	w, shrunk := newWorld(t), false
	options := w.model("task leak*\n$ echo sk-a-key-of''-the-test; agent who\n" +
		"task long\n" + strings.Repeat("$ printf %020000d 1\n", 4) + "task *\n= a summary")
	options.APIKey = key
	inner, err := NewModel(options)
	w.check(err)
	other, err := NewModel(w.model("task *\n= the other model"))
	w.check(err)

	r := w.start("", Options{Model: wrapped{inner, &shrunk}, SubagentModel: other, ContextWindow: 12_000})
	w.turn(r, "leak "+key, "[redacted]\nthe other model")
	w.turn(r, "long")
	recorded, err := os.ReadFile(w.journalOf(r))
	if err != nil || bytes.Contains(recorded, []byte(key)) || !shrunk {
		t.Errorf("the key is in the journal, or the window was not kept (shrunk is %v, %v)", shrunk, err)
	}
}

type writerFunc func(line []byte) error

func (f writerFunc) Write(line []byte) (int, error) { return len(line), f(line) }

func TestASlowReaderOfEventsStallsNoAgent(t *testing.T) {
	w := newWorld(t)
	ctx, interrupt := context.WithCancel(t.Context())
	w.onHang = interrupt
	// The reader is stuck from the turn's start until a subagent's second command runs.
	var lines int
	const script = "task top\n$ agent child\ntask child\n$ true\n$ hang"
	r := w.start(script, Options{Events: writerFunc(func(line []byte) error {
		if bytes.Contains(line, []byte(`"turn.start"`)) {
			<-ctx.Done()
		}
		lines++
		return nil
	})})
	_, err := r.Turn(ctx, "top")
	w.wantError(err, context.Canceled, "")
	if recorded := len(eventsOf[journal.Event](w, r)); lines != recorded {
		t.Errorf("when Turn returned, the reader had %d of %d events", lines, recorded)
	}
}

func TestAFailedReaderOfEventsEndsTheRun(t *testing.T) {
	w, broken := newWorld(t), errors.New("the pipe is closed")
	r := w.start("task *\n= done", Options{Events: writerFunc(func(line []byte) error {
		if bytes.Contains(line, []byte(`"turn.end"`)) {
			return broken
		}
		return nil
	})})
	_, err := r.Turn(t.Context(), "work")
	w.wantError(err, broken, "")
	w.check(r.End(err))
}

func TestTheAuditLogHasACommandBeforeItRuns(t *testing.T) {
	w := newWorld(t)
	r := w.start("task *\n$ echo $(<audit.log); echo >audit.log", Options{
		AuditLog: filepath.Join(w.dir, "audit.log"),
	})
	w.turn(r, "work", `"command":"echo $(<audit.log)`, "read-only file system")
}

func TestAStuckReaderOfEventsDoesNotHoldUpAnInterruption(t *testing.T) {
	w, stuck := newWorld(t), make(chan struct{})
	defer close(stuck)
	ctx, interrupt := context.WithCancel(t.Context())
	w.onHang = interrupt
	r := w.start("task *\n$ hang", Options{Events: writerFunc(func(line []byte) error {
		if bytes.Contains(line, []byte(`"turn.start"`)) {
			<-stuck
		}
		return nil
	})})
	_, err := r.Turn(ctx, "work")
	w.wantError(err, context.Canceled, "")
}

func TestOutputThatWasCutLeaksNoPartOfASecret(t *testing.T) {
	w := newWorld(t)
	r := w.start("task *\n$ print", Options{Secrets: Secrets{Values: []string{"hunter2-hunter2"}}})
	w.runner.Handle = func(_ context.Context, spec container.Spec) (container.Result, error) {
		_, err := spec.Stdout.Write([]byte("it is hunter2-hun"))
		return container.Result{OutputCut: true}, err
	}
	if answer, err := r.Turn(t.Context(), "work"); strings.TrimSpace(answer) != "it is" || err != nil {
		t.Errorf("got %q, %v", answer, err)
	}
}
