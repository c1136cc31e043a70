package shims

import (
	"context"
	"errors"
	"testing"
)

type anchor struct{ dead, removed bool }

func (a *anchor) Alive() bool                  { return !a.dead }
func (a *anchor) Remove(context.Context) error { a.removed = true; return nil }

type world struct {
	Set
	anchors []*anchor
	refusal error
}

func (w *world) take() *Seat {
	defer w.work.Wait()
	return w.Take(func(string) func() (Anchor, error) {
		a := &anchor{}
		w.anchors = append(w.anchors, a)
		return func() (Anchor, error) { return a, w.refusal }
	})
}

// run starts containers one after another, and returns how many of them shared a shim.
func (w *world) run(containers int, stay bool) (shared int) {
	for range containers {
		seat := w.take()
		shared += len(seat.Annotations())
		seat.Started(nil)
		if !stay {
			seat.Leave()
		}
	}
	return shared
}

func TestOnlyALongRunPaysForAnAnchor(t *testing.T) {
	var w world
	if shared := w.run(anchorCost-1, false); shared != 0 || len(w.anchors) != 0 {
		t.Errorf("a short run has %d anchors and %d shared starts", len(w.anchors), shared)
	}
	if shared := w.run(1001, false); shared != 1000 || len(w.anchors) != 1 {
		t.Fatalf("a long run has %d anchors and %d shared starts", len(w.anchors), shared)
	}
	w.Close(t.Context())
	if !w.anchors[0].removed {
		t.Error("the anchor has outlived the run")
	}
}

func TestAShimIsPassedOver(t *testing.T) {
	for why, spoil := range map[string]func(*world){
		"starting another": func(w *world) { w.take() },
		"full":             func(w *world) { w.run(maxMembers, true) },
		"without anchor":   func(w *world) { w.anchors[0].dead = true },
	} {
		var w world
		w.run(anchorCost, false)
		spoil(&w)
		if shared := w.run(anchorCost+3, false); shared != 3 || len(w.anchors) != 2 {
			t.Errorf("after a shim that is %s there are %d anchors and %d shared starts", why, len(w.anchors), shared)
		}
	}
}

func TestAFailureEndsTheSharing(t *testing.T) {
	refused, failed := world{refusal: errors.New("no annotations")}, world{}
	refused.run(anchorCost, false)
	failed.run(anchorCost, false)
	failed.take().Started(errors.New("the shim has gone"))
	for _, w := range []*world{&refused, &failed} {
		if shared := w.run(100, false); shared != 0 || len(w.anchors) != 1 {
			t.Errorf("there are %d anchors and %d shared starts", len(w.anchors), shared)
		}
	}
}
