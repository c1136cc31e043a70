package main

import (
	"errors"
	"strings"
)

// cachedEnvironment measures a whole process whose set-up and install are done, in turns with one that has neither.
func (b *bench) cachedEnvironment() (err error) {
	heading("One command in a cached environment, on the host image")
	const command = "true"
	plainArgs := []string{"exec", "--", command}
	// The set-up reads a file of the workspace, and its text is new to the engine.
	cachedArgs := []string{
		"exec", "--setup", "cat .env >/usr/local/share/nestbox-bench # " + b.dir,
		"--install", "touch ~/installed", "--", command,
	}
	defer func() { err = errors.Join(err, b.removeSetups()) }()
	first, err := b.nestbox(smallWorkspace, nil, cachedArgs...)
	if err != nil {
		return err
	}
	var plain, cached series
	for range b.samples {
		without, err := b.nestbox(smallWorkspace, nil, plainArgs...)
		if err != nil {
			return err
		}
		with, err := b.nestbox(smallWorkspace, nil, cachedArgs...)
		if err != nil {
			return err
		}
		plain.addMS(without.took)
		cached.addMS(with.took)
	}
	show("the first run, s", first.took.Seconds())
	plain.print("nestbox exec -- true", "ms")
	cached.print("with --setup and --install", "ms")
	b.atMost("ratio of medians", cached.median()/plain.median(), 1.1)
	return nil
}

// removeSetups removes the images and volumes of the benchmark's own set-ups, the newest first.
func (b *bench) removeSetups() (err error) {
	filter := "label=nestbox.build.owner=" + b.dir + "/home/.local/state/nestbox"
	for _, kind := range []string{"image", "volume"} {
		names, listErr := b.output("docker", kind, "ls", "--quiet", "--filter", filter)
		if names != "" {
			_, listErr = b.output(append([]string{"docker", kind, "rm", "--force"}, strings.Fields(names)...)...)
		}
		err = errors.Join(err, listErr)
	}
	return err
}
