package snapshot

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func sources(b *testing.B, files int) *fixture {
	f := newFixture(b, ".git")
	for i := range files {
		f.write(fmt.Sprintf("pkg%d/sub%d/file%d.go", i/500, i/25, i), strings.Repeat(fmt.Sprintf("line %4d\n", i), 100))
	}
	settle()
	return f
}

// BenchmarkUnchanged times a snapshot of 10,000 files with nothing changed, in turns with git status.
func BenchmarkUnchanged(b *testing.B) {
	f := sources(b, 10000)
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{
			"-C", f.root, "-c", "user.name=n", "-c", "user.email=n@example.com",
			"-c", "gc.auto=0", "-c", "maintenance.auto=false",
		}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		ok(b, cmd.Run())
	}
	git("init")
	git("add", ".")
	git("commit", "-m", "all")
	// Git reads a file again until its index is from a later second.
	time.Sleep(time.Second)
	git("status")
	f.take()
	var inGit time.Duration
	for b.Loop() {
		f.take()
		b.StopTimer()
		start := time.Now()
		git("status")
		inGit += time.Since(start)
		b.StartTimer()
	}
	b.ReportMetric(float64(inGit)/float64(b.N), "git-ns/op")
	b.ReportMetric(float64(b.Elapsed())/float64(inGit), "x-git")
}

// BenchmarkStart times what delays a run's first command, with an empty store and with that of an earlier run.
func BenchmarkStart(b *testing.B) {
	for _, files := range []int{100, 10000} {
		f := sources(b, files)
		for _, store := range []string{"empty", "used"} {
			b.Run(fmt.Sprintf("%d/%s", files, store), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					f.close()
					if store == "empty" {
						ok(b, os.RemoveAll(f.store.dir))
					}
					b.StartTimer()
					f.open()
					_, err := f.scanner.Fit(context.Background(), 1<<30)
					ok(b, err)
					f.take()
					ok(b, f.store.Sync())
				}
			})
		}
	}
}

// BenchmarkLarge times storing a 50 MB file that is new, and one that has grown by two bytes.
func BenchmarkLarge(b *testing.B) {
	for _, change := range []string{"new", "appended"} {
		b.Run(change, func(b *testing.B) {
			f, content := newFixture(b), string(noise(1, 50e6))
			f.write("big", content)
			f.take()
			for b.Loop() {
				b.StopTimer()
				f.close()
				if change == "new" {
					ok(b, os.RemoveAll(f.store.dir))
				}
				content += "x\n"
				f.write("big", content)
				f.open()
				b.StartTimer()
				f.take()
				ok(b, f.store.Sync())
			}
		})
	}
}
