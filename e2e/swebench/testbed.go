package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// setUp runs in the instance's image, with the workspace's path as $0. It prints the environment before and after the
// image's own activation of conda, with an empty entry between them.
const setUp = `env -0; printf '\0'
[ ! -f /root/.bashrc ] || . /root/.bashrc >&2
env -0
cd / && rm -rf /testbed && ln -s "$0" /testbed`

// testbed is an instance's code as a workspace on this machine. nestbox mounts a workspace at its own path, while the
// image's installed packages point to /testbed. So the commands get an image in which /testbed is a link.
type testbed struct {
	// dir holds the workspace and nestbox's state.
	dir string
}

func (t testbed) workspace() string { return t.dir + "/testbed" }
func (t testbed) state() string     { return t.dir + "/state" }

// name is that of the container that makes the image, and of the image.
func (t testbed) name() string {
	return fmt.Sprintf("nestbox-swebench-%.8x", sha256.Sum256([]byte(t.dir)))
}

// label is inherited by the image that nestbox builds on ours.
func (t testbed) label() string { return "nestbox.swebench=" + t.name() }

// create returns the environment variables that the image's tools need.
func (t testbed) create(ctx context.Context, image string) (env []string, err error) {
	var printed string
	for _, args := range [][]string{
		{
			"create", "--name", t.name(), "--label", t.label(), "--network", "none", "--user", "0", "--workdir", "/",
			"--entrypoint", "bash", "--", image, "-c", setUp, t.workspace(),
		},
		{"cp", t.name() + ":/testbed/.", t.workspace()},
		{"start", "--attach", t.name()},
	} {
		if printed, err = docker(ctx, args...); err != nil {
			return nil, err
		}
	}
	_, err = docker(ctx, "commit", t.name(), t.name())
	return activated(printed), err
}

// activated returns the variables that setUp's output shows to be new or changed.
func activated(printed string) []string {
	before, after, _ := strings.Cut(printed, "\x00\x00")
	unchanged := strings.Split(before, "\x00")
	return slices.DeleteFunc(strings.Split(after, "\x00"), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(unchanged, entry) || strings.HasPrefix(name, "BASH_FUNC_") ||
			slices.Contains([]string{"", "_", "PWD", "OLDPWD", "SHLVL", "PS1"}, name)
	})
}

// remove deletes all that create and nestbox have made, also in an attempt that was killed. The instance's own image
// stays, since the grading needs it.
func (t testbed) remove(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	var problems []error
	for _, made := range []struct{ kind, list, label string }{
		{"container", "-aq", t.label()}, {"image", "-q", t.label()}, {"volume", "-q", "nestbox.cache=" + t.workspace()},
	} {
		// Docker lists images newest first, and so a child before its parent.
		ids, err := docker(ctx, made.kind, "ls", made.list, "--filter", "label="+made.label)
		if err == nil && ids != "" {
			_, err = docker(ctx, append([]string{made.kind, "rm", "--force"}, strings.Fields(ids)...)...)
		}
		problems = append(problems, err)
	}
	return errors.Join(append(problems, safefs.RemoveAll(t.dir))...)
}

func docker(ctx context.Context, args ...string) (string, error) {
	return output(exec.CommandContext(ctx, "docker", args...))
}

// output returns a command's stdout. An error has its stderr.
func output(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command.Args[:2], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), err
}
