package sandbox

import (
	"slices"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

func TestHostEndsAGuestThatIgnoresItsDeadline(t *testing.T) {
	t.Parallel()
	s := openFake(t, &fakeEngine{guest: func(_ int64, control *protocol.Conn) {
		if accept(control) {
			ignoreHost(control)
		}
	}})
	result, err := s.Run(t.Context(), Spec{Timeout: time.Millisecond})
	if err != nil || result.ExitCode != killedCode || !slices.Equal(result.Hit, []Limit{LimitTime}) {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestLateHostBelievesAGuestThatFinished(t *testing.T) {
	t.Parallel()
	s := openFake(t, &fakeEngine{guest: func(_ int64, control *protocol.Conn) {
		if accept(control) && control.Receive(&protocol.Stop{}) == nil && control.Send(protocol.Exit{Code: 4}) == nil {
			ignoreHost(control)
		}
	}})
	if result, err := s.Run(t.Context(), Spec{Timeout: time.Millisecond}); err != nil || result.ExitCode != 4 || len(result.Hit) > 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}
