package main

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

func (b *bench) throughput() error {
	const agents, commands = 4, 40
	heading("Commands a second; 4 agents of 40 commands, no thought")
	runtimes, err := b.runtimesToCompare()
	if err != nil {
		return err
	}
	ours, theirs := map[string]series{}, series{}
	for range b.rounds {
		for _, name := range runtimes {
			t := &tree{files: smallWorkspace, subagents: agents, commands: commands, flags: []string{"--runtime", name}}
			if _, err := b.grow(t); err != nil {
				return err
			}
			// Like the baseline's, the time ends when the last container is gone, unused ones included.
			ours[name] = append(ours[name], agents*commands/time.Since(t.first).Seconds())
		}
		took, err := b.manyDockerRuns(agents * commands)
		if err != nil {
			return err
		}
		theirs = append(theirs, agents*commands/took.Seconds())
	}
	theirs.print("docker run, 4 at a time", "/s")
	for i, name := range runtimes {
		target := 1.5
		if name == "crun" && (i > 0 || b.runtime != "") {
			target = 2.2
		}
		ours[name].print("nestbox on "+name, "/s")
		b.atLeast("  ratio of medians", ours[name].median()/theirs.median(), target)
	}
	return nil
}

// runtimesToCompare returns the runtime that was asked for. Otherwise it returns the engine's own, and crun if the
// engine has that too.
func (b *bench) runtimesToCompare() ([]string, error) {
	listed, err := b.output("docker", "info", "--format",
		"{{.DefaultRuntime}}{{range $name, $_ := .Runtimes}} {{$name}}{{end}}")
	own, others, _ := strings.Cut(listed, " ")
	if b.runtime == "" && own != "crun" && slices.Contains(strings.Fields(others), "crun") {
		return []string{own, "crun"}, err
	}
	return []string{cmp.Or(b.runtime, own)}, err
}

func (b *bench) fanOut() error {
	heading("32 subagents of 3 commands, 200 ms of thought; whole process")
	var ours, theirs series
	for range b.rounds {
		out, err := b.grow(&tree{files: smallWorkspace, subagents: 32, commands: 3, think: 200 * time.Millisecond})
		if err != nil {
			return err
		}
		took, err := b.manyDockerRuns(128)
		if err != nil {
			return err
		}
		ours, theirs = append(ours, out.took.Seconds()), append(theirs, took.Seconds())
	}
	ours.print("nestbox", "s")
	theirs.print("128 docker run, 4 at a time", "s")
	b.atMost("ratio of medians", ours.median()/theirs.median(), 0.8)
	return nil
}
