package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

const (
	largeWorkspace = 10_000
	thinkTime      = 500 * time.Millisecond
)

// latency measures what a command adds to an agent's step.
func (b *bench) latency() (err error) {
	heading("From the reply `echo hi` to the next request; 500 ms of thought, 10,000 files")
	root := &tree{files: largeWorkspace, commands: b.samples, think: thinkTime}
	below := &tree{files: largeWorkspace, commands: b.samples, think: thinkTime, subagents: 1}
	// This word keeps the guest from using the shell that it has started early.
	late := &tree{files: largeWorkspace, commands: max(b.samples/4, 1), think: thinkTime, suffix: " # exec"}
	equipped := &tree{files: largeWorkspace, commands: b.samples, think: thinkTime}
	defer func() { err = errors.Join(err, b.removeSetups()) }()
	if err := b.equip(equipped); err != nil {
		return err
	}
	for _, t := range []*tree{root, equipped, below, late} {
		if _, err := b.grow(t); err != nil {
			return err
		}
	}
	root.waits.print("nestbox", "ms")
	equipped.waits.print("with a set-up, a credential and a service", "ms")
	below.waits.print("nestbox, in a subagent", "ms")
	late.waits.print("nestbox, starting a new shell", "ms")
	show("nestbox's first, after the first snapshot, ms", root.waits[0])

	dockerExec, bwrapped, err := b.latencyBaselines()
	if err != nil {
		return err
	}
	b.atMost("median / docker exec's median", root.waits.median()/dockerExec.median(), 0.08)
	b.atMost("  with a set-up, a credential and a service", equipped.waits.median()/dockerExec.median(), 0.08)
	b.atMost("p95 / docker exec's median", root.waits.p95()/dockerExec.median(), 0.5)
	b.atMost("subagent's median / root's", below.waits.median()/root.waits.median(), 1.5)
	if len(bwrapped) > 0 {
		show("median / bwrap's", root.waits.median()/bwrapped.median())
	}
	return nil
}

// equip gives a run a set-up, an install command, a credential and a service from an image. No command uses the
// credential, so nothing is dialled.
func (b *bench) equip(t *tree) error {
	const host = "host.nestbox.internal:9"
	config := b.dir + "/services.yaml"
	t.env = []string{"TOKEN=" + benchToken}
	t.flags = []string{
		"--config", config, "--allow-host", host, "--credential", "TOKEN@" + host,
		"--setup", "touch /usr/local/share/nestbox-bench # " + b.dir, "--install", "touch ~/installed",
	}
	return os.WriteFile(config, fmt.Appendf(nil,
		"services:\n  web: {image: %s, entrypoint: /bin/busybox, command: httpd -f -p 8000, ports: [8000]}\n",
		b.image), 0o600)
}

func (b *bench) latencyBaselines() (dockerExec, bwrapped series, err error) {
	id, err := b.output("docker", "run", "--detach", "--rm", "--network", "none", b.image, "sleep", "600")
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		err = errors.Join(err, exec.CommandContext(context.WithoutCancel(b.ctx), "docker", "rm", "--force", id).Run())
	}()
	for _, baseline := range []struct {
		name string
		argv []string
		into *series
	}{
		{"bare bash", []string{"bash", "-c", "echo hi"}, new(series)},
		{"bwrap", bwrap("bash", "-c", "echo hi"), &bwrapped},
		{"docker exec", []string{"docker", "exec", id, "sh", "-c", "echo hi"}, &dockerExec},
		{"docker run --rm", b.dockerRun("sh", "-c", "echo hi"), new(series)},
	} {
		// The first call is not counted.
		if _, err := b.sayHi(baseline.argv...); err != nil && baseline.into == &bwrapped {
			heading("  bwrap is left out: " + err.Error())
			continue
		}
		for range b.samples {
			// A processor that has been idle is slower, and an agent's always has been.
			time.Sleep(thinkTime / 5)
			took, err := b.sayHi(baseline.argv...)
			if err != nil {
				return nil, nil, err
			}
			baseline.into.addMS(took)
		}
		baseline.into.print(baseline.name, "ms")
	}
	return dockerExec, bwrapped, nil
}

// oneCommand measures a whole process, in turns with its baseline.
func (b *bench) oneCommand() error {
	heading("One command, whole process")
	runtimes, err := b.runtimesToCompare()
	if err != nil {
		return err
	}
	engine, err := b.bareEngine()
	if err != nil {
		return err
	}
	ours := make([]series, len(runtimes))
	var theirs, least series
	for range b.samples {
		for i, name := range runtimes {
			own, err := b.nestbox(smallWorkspace, nil, "exec", "--runtime", name, "--", "true")
			if err != nil {
				return err
			}
			ours[i].addMS(own.took)
		}
		other, err := b.execute(b.dir, nil, b.dockerRun("true")...)
		if err != nil {
			return err
		}
		floor, err := engine.runTrue()
		if err != nil {
			return err
		}
		theirs.addMS(other.took)
		least.addMS(floor)
	}
	theirs.print("docker run --rm --network none", "ms")
	least.print("an empty container, by the engine's bare API", "ms")
	show("  ratio of medians", least.median()/theirs.median())
	for i, name := range runtimes {
		ours[i].print("nestbox exec -- true, on "+name, "ms")
		b.atMost("  ratio of medians", ours[i].median()/theirs.median(), 0.7)
	}
	return nil
}
