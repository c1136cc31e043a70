package sandbox

import (
	"context"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/engine"
)

type unseeingEngine struct{ fakeEngine }

func (*unseeingEngine) Prepare(context.Context, engine.Setup) (engine.Facts, error) {
	return engine.Facts{CPUs: 1, Blind: "it is far away"}, nil
}

func TestABlindEngineGetsNoBind(t *testing.T) {
	backend := &unseeingEngine{}
	box, err := open(t.Context(), backend, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	_, err = box.Run(t.Context(), Spec{Script: "true", Mounts: []Mount{{Source: t.TempDir(), Target: "/work"}}})
	if err == nil || !strings.Contains(err.Error(), "it is far away") || backend.started.Load() != 0 {
		t.Errorf("got %v after %d starts, want a refusal before any", err, backend.started.Load())
	}
}
