package volume

import (
	"strconv"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func TestEqualDirectoriesShareALayerAndStayApart(t *testing.T) {
	ctx := t.Context()
	box, err := backend.Open(ctx, container.Options{Image: containertest.Busybox(t), Guest: containertest.Guest(t)})
	must(t, err)
	defer func() { must(t, box.Close()) }()
	runner := &meteredRunner{Runner: box}
	m := &Maker{Runner: runner, Store: newStore(t), MaxBytes: 1 << 20, Remote: true}
	m.Warn = func(text string) { t.Error(text) }
	// The first copy shows that the engine has overlays.
	_, err = m.New(ctx, snapshot.Empty(), snapshot.Times{})
	must(t, err)

	for i := range 4 {
		name, dir, before := strconv.Itoa(i), t.TempDir(), runner.sent.Load()
		sh(t, dir, "mkdir refs; echo main >HEAD; touch refs/main")
		d := m.SyncedDir("git-"+name, dir)
		must(t, d.Share(ctx))
		must(t, d.Push(ctx))
		if sent := runner.sent.Load() > before; sent != (i < 2) {
			t.Errorf("directory %d was sent: %t", i, sent)
		}
		spec := container.Spec{Mounts: []container.Mount{d.Mount}, Dir: d.Mount.Target, Monitor: d.Mount.Target}
		for _, script := range []string{"cat HEAD", "mv refs/main refs/" + name + "; echo " + name + " >>HEAD"} {
			spec.Script = script
			result, err := box.Run(ctx, spec)
			if err != nil || result.ExitCode != 0 || result.Untouched != (script == "cat HEAD") {
				t.Fatalf("%s: %+v, %v", script, result, err)
			}
		}
		must(t, d.Pull(ctx))
		sh(t, dir, `test "$(echo $(cat HEAD) refs/*)" = "main `+name+" refs/"+name+`"`)
		d.Discard()
	}
}
