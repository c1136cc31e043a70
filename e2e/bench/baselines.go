package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// makeImage gives the baselines the lightest image there is: a static busybox.
func (b *bench) makeImage() error {
	tag := filepath.Base(b.dir)
	_, err := b.output("sh", "-ec", `mkdir -p image/bin; cd image/bin; cp "$(command -v busybox)" .
		for name in sh true sleep; do ln -s busybox $name; done
		tar -C .. -c . | docker import - "$0"`, tag)
	if err == nil {
		b.image = tag
	}
	return err
}

func (b *bench) dockerRun(argv ...string) []string {
	return append([]string{"docker", "run", "--rm", "--network", "none", b.image}, argv...)
}

// sayHi times a command that must print hi.
func (b *bench) sayHi(argv ...string) (time.Duration, error) {
	out, err := b.execute(b.dir, nil, argv...)
	if err == nil && out.stdout != "hi" {
		err = fmt.Errorf("%v printed %q", argv, out.stdout)
	}
	return out.took, err
}

// manyDockerRuns times count containers, four at a time.
func (b *bench) manyDockerRuns(count int) (time.Duration, error) {
	var group errgroup.Group
	group.SetLimit(4)
	began := time.Now()
	for range count {
		group.Go(func() error {
			_, err := b.sayHi(b.dockerRun("sh", "-c", "echo hi")...)
			return err
		})
	}
	err := group.Wait()
	return time.Since(began), err
}

// bwrap shows the host's programs read-only, in new namespaces.
func bwrap(argv ...string) []string {
	line := []string{"bwrap", "--unshare-all", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			line = append(line, "--ro-bind", dir, dir)
		}
	}
	return append(line, argv...)
}
