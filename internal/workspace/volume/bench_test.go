package volume

import (
	"sync"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

// BenchmarkThirtyTwoCopies makes 32 copies of 10,000 files and mounts each in a container that reads from it.
func BenchmarkThirtyTwoCopies(b *testing.B) {
	const count = 32
	store, repo := newStore(b), b.TempDir()
	sh(b, repo, `for d in $(seq 100); do mkdir d$d; (cd d$d; seq ${d}000000 ${d}012799 | split -l 128 -a 2); done`)
	tree := treeOf(b, store, repo)
	sh(b, repo, `git init -q; git add .; git -c user.name=n -c user.email=e commit -qm all`)
	options := container.Options{Image: containertest.Busybox(b), Guest: containertest.Guest(b)}
	box, err := backend.Open(b.Context(), options)
	must(b, err)
	defer func() { must(b, box.Close()) }()
	if b.N > 1 {
		b.Skip("run it with -benchtime 1x")
	}

	began, maker := time.Now(), &Maker{Runner: box, Store: store, Warn: func(text string) { b.Log(text) }}
	made := make([]*Copy, count)
	for i := range made {
		made[i], err = maker.New(b.Context(), tree, store.TimesOf(tree))
		must(b, err)
	}
	making := time.Since(began)
	var users sync.WaitGroup
	for _, c := range made {
		users.Go(func() {
			spec := container.Spec{Script: "cat d1/xaa", Dir: c.Mount.Target, Mounts: []container.Mount{c.Mount}}
			result, err := box.Run(b.Context(), spec)
			if err != nil || result.ExitCode != 0 {
				b.Errorf("a copy cannot be read: %+v, %v", result, err)
			}
		})
	}
	users.Wait()
	using := time.Since(began)

	began = time.Now()
	sh(b, repo, `for i in $(seq 32); do git worktree add -q --detach `+b.TempDir()+`/$i; done`)
	worktrees := time.Since(began)
	b.ReportMetric(making.Seconds(), "s-made")
	b.ReportMetric(using.Seconds(), "s-made-and-used")
	b.ReportMetric(worktrees.Seconds(), "s-worktrees")
	b.ReportMetric(0, "ns/op")
}
