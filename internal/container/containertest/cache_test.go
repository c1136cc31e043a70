package containertest_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

// inCache runs a script in $HOME/.cache, which is the box's cache or else the named layer over it.
func (x *box) inCache(t *testing.T, layer, script string) outcome {
	t.Helper()
	cache := container.Mount{Kind: container.Cache, Source: x.dir, Target: container.Home + "/.cache"}
	if layer != "" {
		cache.Kind, cache.Source, cache.CacheOf = container.CacheLayer, layer, x.dir
	}
	return x.run(t, container.Spec{Script: script, Dir: cache.Target, Mounts: append(slices.Clone(x.mounts), cache)})
}

func (x *box) removeCache(t *testing.T) {
	eventually(t, "the commands' containers are gone", func() bool {
		ofRun := "label=nestbox.run=" + x.options.ID
		names := containertest.Docker(t, "ps", "--all", "--format", "{{.Names}}", "--filter", ofRun)
		return !slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(name, "-anchor-") })
	})
	for _, name := range containertest.Docker(t, "volume", "ls", "--quiet", "--filter", "label=nestbox.cache="+x.dir) {
		containertest.Docker(t, "volume", "rm", name)
	}
}

func TestCacheLayers(t *testing.T) {
	user := cmp.Or(os.Getuid(), 4242)
	onEveryEngine(t, func(t *testing.T, b engine) {
		for name, noOverlays := range map[string]bool{"overlay": false, "copy": true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				x := openBox(t, b, container.Options{
					Image: hostImage(t), UID: user, GID: user, Limits: smallLimits, NoOverlays: noOverlays,
					Warn: func(text string) { t.Error(text) },
				})
				t.Cleanup(func() { x.removeCache(t) })
				x.inCache(t, "early", "ls; touch early").want(t, 0, "")
				x.inCache(t, "", `ls; mkdir mod; echo warm | tee gone mod/file >kept; chmod a-w mod mod/file
					ln -s kept link; touch -d @1000000 kept`).want(t, 0, "")

				x.inCache(t, "one", `cat link mod/file; stat -c '%Y' kept; stat -c %a mod
					echo poison >kept; rm gone; mkdir new; chmod u+w mod; mv mod moved`).
					want(t, 0, "warm\nwarm\n1000000\n555\n")
				x.inCache(t, "one", "cat kept; echo *").want(t, 0, "poison\nkept link moved new\n")
				for _, other := range []string{"two", ""} {
					x.inCache(t, other, "cat kept; echo *").want(t, 0, "warm\ngone kept link mod\n")
				}

				x.Release([]container.Mount{{Kind: container.CacheLayer, Source: "one"}})
				eventually(t, "the layer's volumes are gone", func() bool {
					isOne := func(name string) bool { return strings.Contains(name, x.options.ID+"-one") }
					return !slices.ContainsFunc(b.volumes(t, x.options.ID), isOne)
				})

				// The user may clean the cache during a run.
				x.removeCache(t)
				x.inCache(t, "two", "echo again >file; cat file").want(t, 0, "again\n")
			})
		}
	})
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
