package docker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/mount"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/mountprobe"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// systemDir stands for the directories of the host image.
const systemDir = "/usr"

// bindSupport says how much of this machine an engine's bind mounts can show.
type bindSupport struct {
	// remote says why they cannot be used at all.
	remote string
	// system is set if they also show the system's own directories, on the same kernel.
	system bool
}

// knownBindSupport returns the bind support and true if it is known without a probe container. Otherwise it returns
// the most that is possible.
func (e *Engine) knownBindSupport(info description, sameNamespace bool) (bindSupport, bool) {
	if e.api.Socket == "" {
		return bindSupport{remote: "it is reached over the network"}, true
	}
	most := bindSupport{system: e.sharesKernel(info)}
	if sameNamespace {
		return most, true
	}
	dir, err := appdir.Support()
	if err != nil {
		return most, false
	}
	proof, _ := os.ReadFile(filepath.Join(dir, e.proofFile()))
	for _, support := range []bindSupport{most, {}} {
		if string(proof) == e.proof(info, support) {
			return support, true
		}
	}
	return most, false
}

func (e *Engine) proofFile() string {
	return fmt.Sprintf("probe-%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", e.api.Host, e.setup.Shared)))
}

// proof holds all that a cached result of the probe depends on. Only success is cached, so a directory that the user
// then shares with the engine counts at once.
func (e *Engine) proof(info description, support bindSupport) string {
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	text := fmt.Sprintln(support.system, e.startID(), info.Kernel, info.Version, thisProcess().machine, mounts)
	report, _ := mountprobe.Stat(e.setup.Shared)
	for _, file := range report.Files {
		text += fmt.Sprintln(file.Device, file.Inode)
	}
	return text
}

// probeBindSupport compares what a container finds in read-only mounts with what is here.
func (e *Engine) probeBindSupport(ctx context.Context, info description, most bindSupport) (bindSupport, error) {
	dir, err := appdir.Support()
	if err != nil {
		return most, err
	}
	// A machine that was cloned from this one has all the old files, but not this one.
	fresh, err := os.MkdirTemp(dir, "probe-new-")
	if err != nil {
		return most, err
	}
	defer os.Remove(fresh)
	needed := append(slices.Clone(e.setup.Shared), fresh)
	paths := needed
	if most.system {
		paths = append(slices.Clone(needed), systemDir)
	}
	here, there, err := e.probeBothSides(ctx, paths)
	if _, refused := errors.AsType[mountRefusal](err); err != nil && !refused && ctx.Err() == nil {
		// As with any container, one failed start is no failure of the engine.
		here, there, err = e.probeBothSides(ctx, paths)
	}
	if refusal, ok := errors.AsType[mountRefusal](err); ok {
		reason := strings.TrimPrefix(refusal.Error(), "Error response from daemon: ")
		return bindSupport{remote: "it cannot mount this machine's directories: " + reason}, nil
	} else if err != nil {
		return most, err
	}
	for i, path := range needed {
		if !here.Same(there, i) {
			return bindSupport{remote: "its " + path + " is not this machine's"}, nil
		}
	}
	proven := bindSupport{system: here.SameKernel(there) && here.Same(there, len(needed))}
	// Without the file the next run only probes again.
	_, _ = appdir.SupportFile(e.proofFile(), e.proof(info, proven))
	return proven, nil
}

// probeBothSides probes again if a directory changed meanwhile, where its time is the evidence.
func (e *Engine) probeBothSides(ctx context.Context, paths []string) (here, there mountprobe.Report, err error) {
	for range 3 {
		if here, err = mountprobe.Stat(paths); err != nil {
			break
		}
		if there, err = e.probeInside(ctx, paths); err != nil || here.SameKernel(there) {
			break
		}
		if after, _ := mountprobe.Stat(paths); slices.Equal(here.Files, after.Files) {
			break
		}
	}
	return here, there, err
}

// mountRefusal is an engine's answer to a bind mount that it does not have or does not allow.
type mountRefusal struct{ error }

// probeInside runs the guest, and no command, in a container with the paths mounted.
func (e *Engine) probeInside(ctx context.Context, paths []string) (report mountprobe.Report, err error) {
	var mounts []container.Mount
	program := []string{protocol.GuestPath, protocol.ModeProbe}
	for i, path := range paths {
		target := fmt.Sprintf("%s/probe/%d", protocol.Root, i)
		mounts = append(mounts, container.Mount{Source: path, Target: target, ReadOnly: true})
		program = append(program, target)
	}
	config, host := e.configure(mounts)
	// A runtime with a kernel of its own would hide the engine's.
	config.Entrypoint, host.Runtime = program, ""
	// These two only save time, and an engine with other files would fail on them, or run a file of its own.
	host.Mounts = slices.DeleteFunc(host.Mounts, func(m mount.Mount) bool {
		return m.Target == protocol.GuestPath || m.Target == "/etc/hosts"
	})
	err = e.runHelper(ctx, config, host, removeTimeout, &report)
	if failure, ok := errors.AsType[startError](err); ok {
		err = asMountRefusal(failure.error, paths)
	}
	return report, err
}

// asMountRefusal goes by the words, since engines and the proxies before them have no common code for it.
func asMountRefusal(err error, paths []string) error {
	text := err.Error()
	words := append([]string{"bind", "Bind", "Mounts denied", "mounts denied", "statfs"}, paths...)
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
		return mountRefusal{err}
	}
	return fmt.Errorf("cannot start a container: %w", err)
}
