package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/e2e/cluster"
)

const (
	mapTasks = 200
	// mapWorkspace is a number of files that no other measure uses, since this workspace gets a large one too.
	mapWorkspace = 1000
	// ballast is the size of that file, which does not compress.
	ballast = 4_000_000
)

// clusterBench compares a cluster with the local engine, on the same cores and in the same image.
type clusterBench struct {
	*bench
	link *cluster.Link
}

func (b *bench) cluster() (err error) {
	c, err := cluster.Open(b.ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	dir, err := b.workspace(mapWorkspace)
	if err != nil {
		return err
	}
	noise := make([]byte, ballast)
	_, _ = rand.Read(noise)
	config := c.Link.Kubeconfig("default", c.Credentials(cluster.Admin))
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "ballast"), noise, 0o644),
		os.WriteFile(filepath.Join(b.dir, "kubeconfig"), config, 0o600),
		c.Publish(b.ctx, b.image, b.image), c.AwaitNamespace(b.ctx, "default"),
	)
	if err != nil {
		return err
	}
	b.env = append(b.env, "KUBECONFIG="+filepath.Join(b.dir, "kubeconfig"))
	cb := clusterBench{b, c.Link}
	// The nodes pull the worker's image, and each side builds nestbox's.
	for _, workers := range []int{0, 2} {
		if _, _, err := cb.runMap(workers, 20); err != nil {
			return err
		}
	}
	return errors.Join(cb.rateAndBytes(), cb.warmCommand())
}

// where returns the flags for so many workers, or with none for the local engine.
func (b clusterBench) where(workers int) []string {
	if workers == 0 {
		return []string{"--image", b.image}
	}
	return []string{"--image", b.image, "--engine", "kubernetes", "--workers", strconv.Itoa(workers)}
}

// runMap has each task write a file. It returns the tasks a second of the whole process, and the bytes that it sent.
func (b clusterBench) runMap(workers, tasks int) (rate, sent float64, err error) {
	var lines strings.Builder
	for i := range tasks {
		fmt.Fprintf(&lines, "echo %d >result-%[1]d\n", i)
	}
	file := filepath.Join(b.dir, "tasks.txt")
	if err := os.WriteFile(file, []byte(lines.String()), 0o644); err != nil {
		return 0, 0, err
	}
	before := b.link.Sent.Load()
	out, err := b.nestbox(mapWorkspace, nil, append([]string{"map", "--exec", file}, b.where(workers)...)...)
	if err != nil {
		return 0, 0, err
	}
	for i := range tasks {
		if err := os.Remove(fmt.Sprintf("%s/result-%d", b.workspaces[mapWorkspace], i)); err != nil {
			return 0, 0, fmt.Errorf("a task has not landed: %w", err)
		}
	}
	return float64(tasks) / out.took.Seconds(), float64(b.link.Sent.Load() - before), nil
}

func (b clusterBench) rateAndBytes() error {
	heading("Kubernetes: 200 tasks of map --exec, 1,000 files and one of 4 MB; whole process")
	var local, remote, sent series
	for range b.rounds {
		here, _, err := b.runMap(0, mapTasks)
		if err != nil {
			return err
		}
		there, bytes, err := b.runMap(2, mapTasks)
		if err != nil {
			return err
		}
		local, remote, sent = append(local, here), append(remote, there), append(sent, bytes)
	}
	local.print("the local engine", "/s")
	remote.print("2 workers, with their start", "/s")
	b.atLeast("ratio of medians", remote.median()/local.median(), 0.6)

	heading("Kubernetes: bytes sent to the API server, with TLS")
	_, oneWorker, err := b.runMap(1, mapTasks/2)
	if err != nil {
		return err
	}
	_, twoWorkers, err := b.runMap(2, mapTasks/2)
	if err != nil {
		return err
	}
	show("1 worker, 100 tasks, MB", oneWorker/1e6)
	show("2 workers, 100 tasks, MB", twoWorkers/1e6)
	show("2 workers, 200 tasks, MB", sent.median()/1e6)
	perTask := (sent.median() - twoWorkers) / (mapTasks / 2)
	show("one more task, kB", perTask/1e3)
	b.atMost("one more task / one more worker, %", 100*perTask/max(twoWorkers-oneWorker, 1), 1)
	return nil
}

func (b clusterBench) warmCommand() error {
	heading("Kubernetes: from the reply `echo hi` to the next request; 500 ms of thought, 10,000 files")
	local := &tree{files: largeWorkspace, commands: b.samples, think: thinkTime, flags: b.where(0)}
	remote := &tree{files: largeWorkspace, commands: b.samples, think: thinkTime, flags: b.where(1)}
	for _, t := range []*tree{local, remote} {
		if _, err := b.grow(t); err != nil {
			return err
		}
	}
	local.waits.print("the local engine", "ms")
	remote.waits.print("a worker", "ms")
	b.atMost("difference of medians, ms", remote.waits.median()-local.waits.median(), 10)
	return nil
}
