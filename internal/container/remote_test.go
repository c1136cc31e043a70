package container_test

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

func TestARemoteEngineGetsNoBind(t *testing.T) {
	e := &containertest.Engine{Remote: "it is far away"}
	spec := container.Spec{Script: "true", Mounts: []container.Mount{{Source: t.TempDir(), Target: "/work"}}}
	_, err := containertest.OpenPool(t, e).Run(t.Context(), spec)
	if err == nil || !strings.Contains(err.Error(), "it is far away") || e.Started.Load() != 0 {
		t.Errorf("got %v after %d starts, want a refusal before any", err, e.Started.Load())
	}
}
