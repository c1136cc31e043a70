package container_test

import (
	"slices"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

func TestHostEndsAGuestThatIgnoresItsDeadline(t *testing.T) {
	t.Parallel()
	s := containertest.OpenPool(t, &containertest.Engine{Guest: func(_ int64, control *protocol.Conn) {
		if containertest.Accept(control) {
			containertest.IgnoreHost(control)
		}
	}})
	result, err := s.Run(t.Context(), container.Spec{Timeout: time.Millisecond})
	if err != nil || result.ExitCode != 128+9 || !slices.Equal(result.Hit, []container.Limit{container.LimitTime}) {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestLateHostBelievesAGuestThatFinished(t *testing.T) {
	t.Parallel()
	s := containertest.OpenPool(t, &containertest.Engine{Guest: func(_ int64, control *protocol.Conn) {
		stopped := containertest.Accept(control) && control.Receive(&protocol.Stop{}) == nil
		if stopped && control.Send(protocol.Exit{Code: 4}) == nil {
			containertest.IgnoreHost(control)
		}
	}})
	result, err := s.Run(t.Context(), container.Spec{Timeout: time.Millisecond})
	if err != nil || result.ExitCode != 4 || len(result.Hit) > 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}
