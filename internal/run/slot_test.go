package run

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"
)

// taking starts a take, and returns when it has ended or is blocked.
func taking(ctx context.Context, s *slot) <-chan error {
	done := make(chan error, 1)
	go func() { done <- s.take(ctx) }()
	synctest.Wait()
	return done
}

func wantTaken(t *testing.T, why string, take <-chan error) {
	t.Helper()
	synctest.Wait()
	if len(take) == 0 {
		t.Fatalf("%s, but it is blocked", why)
	}
	if err := <-take; err != nil {
		t.Fatalf("%s, but: %v", why, err)
	}
}

func TestWaitingAgentHoldsNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, slots := t.Context(), semaphore.NewWeighted(1)
		parent, child := slot{pool: slots}, slot{pool: slots}
		wantTaken(t, "the slot is free", taking(ctx, &parent))
		wantTaken(t, "the parent has its slot already", taking(ctx, &parent))
		queued := taking(ctx, &child)
		if len(queued) > 0 {
			t.Fatal("two agents share one slot")
		}
		parent.yield()
		wantTaken(t, "the parent has given way", queued)
		wantTaken(t, "a waiting parent needs no slot", taking(ctx, &parent))

		parent.releaseAndCount(-1)
		queued = taking(ctx, &parent)
		if len(queued) > 0 {
			t.Fatal("the parent goes on without a slot")
		}
		child.release()
		wantTaken(t, "the child has ended", queued)
	})
}

func TestSubagentsThatEndTogetherTakeOneSlotForTheirParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, slots := t.Context(), semaphore.NewWeighted(1)
		parent, other := slot{pool: slots}, slot{pool: slots}
		wantTaken(t, "the slot is free", taking(ctx, &other))
		first, second := taking(ctx, &parent), taking(ctx, &parent)
		other.release()
		wantTaken(t, "the slot is free", first)
		wantTaken(t, "the parent has its slot", second)
		parent.release()
		wantTaken(t, "the parent has given its slot back", taking(ctx, &other))
	})
}

func TestSlotIsPassedOnWhenAnotherSubagentHasStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, slots := t.Context(), semaphore.NewWeighted(1)
		parent, other, child := slot{pool: slots}, slot{pool: slots}, slot{pool: slots}
		wantTaken(t, "the slot is free", taking(ctx, &other))
		resuming := taking(ctx, &parent)
		parent.yield()
		starting := taking(ctx, &child)
		other.release()
		wantTaken(t, "the parent waits again", resuming)
		wantTaken(t, "the parent holds no slot", starting)
	})
}

func TestWaitForASlotEndsWithTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		slots := semaphore.NewWeighted(1)
		busy, queued := slot{pool: slots}, slot{pool: slots}
		wantTaken(t, "the slot is free", taking(ctx, &busy))
		takes := []<-chan error{taking(ctx, &queued), taking(ctx, &queued)}
		cancel(ErrBudget)
		for _, take := range takes {
			if err := <-take; !errors.Is(err, ErrBudget) {
				t.Errorf("got %v, want the context's cause", err)
			}
		}
		busy.release()
		wantTaken(t, "the slot is free", taking(t.Context(), &queued))
	})
}
