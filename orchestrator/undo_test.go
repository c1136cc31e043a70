package orchestrator

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/run/undo"
)

// thinking calls a function before each reply.
type thinking struct {
	agent.Model
	meanwhile func()
}

func (m thinking) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	m.meanwhile()
	return m.Model.Complete(ctx, request)
}

func TestUndoLeavesWhatTheUserDidWhileTheModelThought(t *testing.T) {
	for name, work := range map[string]func(w *world, r *Run){
		"turn": func(w *world, r *Run) { w.turn(r, "work") },
		"map": func(w *world, r *Run) {
			_, err := w.mapAll(r, Fanout{Tasks: []string{"work"}})
			w.check(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, names := newWorld(t), []string{"first", "second", "third"}
			inner, err := NewModel(w.model("task work\n$ echo new >a\n$ echo new >b"))
			w.check(err)
			calls := 0
			r := w.start("", Options{Model: thinking{inner, func() {
				// Change times tell two moments apart only if a tick of the kernel's clock lies between them.
				time.Sleep(30 * time.Millisecond)
				w.check(os.WriteFile(filepath.Join(w.dir, names[calls]), []byte("mine"), 0o644))
				time.Sleep(30 * time.Millisecond)
				calls++
			}}})
			work(w, r)
			w.check(r.End(nil))

			record, err := undo.Load(w.state, r.ID())
			w.check(err)
			w.check(record.Open())
			defer record.Close()
			w.check(record.Undo(t.Context(), undo.Options{}))
			w.wantFile("a", "missing")
			w.wantFile("b", "missing")
			for _, name := range names {
				w.wantFile(name, "mine")
			}
			if record.Count != 2 {
				t.Errorf("the run is said to have made %d changes", record.Count)
			}
		})
	}
}
