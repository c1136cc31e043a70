package main

import "time"

func (b *bench) throughput() error {
	const agents, commands = 4, 40
	heading("Commands a second; 4 agents of 40 commands, no thought")
	var ours, theirs series
	for range b.rounds {
		t := &tree{files: smallWorkspace, subagents: agents, commands: commands}
		if _, err := b.grow(t); err != nil {
			return err
		}
		// Like the baseline's, the time ends when the last container is gone, unused ones included.
		ours = append(ours, agents*commands/time.Since(t.first).Seconds())
		took, err := b.manyDockerRuns(agents * commands)
		if err != nil {
			return err
		}
		theirs = append(theirs, agents*commands/took.Seconds())
	}
	ours.print("nestbox", "/s")
	theirs.print("docker run, 4 at a time", "/s")
	b.atLeast("ratio of medians", ours.median()/theirs.median(), 1.6)
	return nil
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
