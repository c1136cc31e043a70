package containertest_test

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

func TestAVariantHasRootsRightsInItsOwnContainersOnly(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, b engine) {
		x := openBox(t, b, container.Options{Image: hostImage(t), Limits: smallLimits})
		pool, err := x.Variant(t.Context(),
			container.Variant{Image: containertest.Busybox(t), Root: true, WritableSystem: true})
		if err != nil {
			t.Fatal(err)
		}
		root := *x
		root.Pool, root.mounts, root.dir = pool, x.mounts[1:], "/"
		root.sh(t, "touch /etc/mine /tmp/shared && grep CapBnd /proc/self/status").
			want(t, 0, "CapBnd:\t00000000000000fb\n")
		root.sh(t, "test -e /etc/mine").want(t, 1, "")
		_, err = root.try(t.Context(), container.Spec{Script: "true", Mounts: x.mounts})
		if err == nil || !strings.Contains(err.Error(), "gets none of this machine's files") {
			t.Errorf("a Bind gave %v", err)
		}
		if err := pool.Close(); err != nil {
			t.Fatal(err)
		}
		x.sh(t, "test -e /tmp/shared && grep CapBnd /proc/self/status").want(t, 0, "CapBnd:\t0000000000000000\n")
	})
}
