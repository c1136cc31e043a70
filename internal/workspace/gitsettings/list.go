package gitsettings

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
)

const (
	maxListBytes = 16 << 20
	// listTimeout ends the wait for an included file that is a FIFO.
	listTimeout = 10 * time.Second
)

// entry is one setting. Its section and key are in lower case.
type entry struct {
	section, subsection, key, value string
	// untrusted is set if a command may have written the setting, or have chosen the file that holds it.
	untrusted bool
	// writable is set if any command can have done so, and not only one that made the git directory.
	writable bool
}

func (e entry) isTrue() bool { return gitconfig.Setting{Value: e.value}.Bool() }

// get returns the setting that git uses for a name without a subsection, or the zero entry.
func (l *loader) get(name string) entry {
	section, key, _ := strings.Cut(strings.ToLower(name), ".")
	for _, e := range slices.Backward(l.entries) {
		if e.section == section && e.subsection == "" && e.key == key {
			return e
		}
	}
	return entry{}
}

// list fills in l.entries, from the lowest precedence to the highest.
func (l *loader) list(ctx context.Context) error {
	output, err := l.runGitConfig(ctx)
	if err != nil {
		return err
	}
	var origin string
	// Git does not say where an included file ends, so an untrusted include spoils every file that follows it.
	var spoiled, file entry
	var secret bool
	for fields := strings.Split(output, "\x00"); len(fields) >= 2; fields = fields[2:] {
		if fields[0] != origin {
			origin, file, secret = fields[0], entry{}, false
			if path, isFile := strings.CutPrefix(origin, "file:"); isFile {
				at, err := l.resolve(l.absolute(path))
				file.writable = spoiled.writable || len(at.through) > 0 || err != nil
				file.untrusted = spoiled.untrusted || at.untrusted || file.writable
				// The repository's own files are shown without their credentials, which counts as a mask.
				secret = file.untrusted && !l.inGit(at.path) && l.Secret(at.path)
			}
		}
		e := parseEntry(fields[1])
		e.untrusted, e.writable = file.untrusted, file.writable
		if e.untrusted && strings.HasPrefix(e.section, "include") {
			spoiled = file
		}
		if !secret {
			l.entries = append(l.entries, e)
		}
	}
	return nil
}

func parseEntry(text string) entry {
	name, value, hasValue := strings.Cut(text, "\n")
	if !hasValue {
		value = "true"
	}
	section, rest, _ := strings.Cut(name, ".")
	dot := strings.LastIndexByte(rest, '.')
	return entry{section: section, subsection: rest[:max(dot, 0)], key: rest[dot+1:], value: value}
}

// runGitConfig runs a command that only reads files. It starts no hook, filter, pager or helper, whatever they say.
func (l *loader) runGitConfig(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errors.New("git is stuck on a file that they include"))
	defer cancel()
	cmd := exec.CommandContext(ctx, l.Git, "--no-pager", "config", "--list", "--includes", "--show-origin", "-z")
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = l.Root, l.gitEnv(), &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	output, readErr := io.ReadAll(io.LimitReader(stdout, maxListBytes+1))
	if len(output) > maxListBytes {
		readErr = fmt.Errorf("they are over %d MiB", maxListBytes>>20)
		cancel()
	}
	if err := cmd.Wait(); err != nil && readErr == nil {
		readErr = cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %.300q", err, bytes.TrimSpace(stderr.Bytes())))
	}
	return string(output), readErr
}

// gitEnv keeps the variables that choose the configuration.
func (l *loader) gitEnv() []string {
	env := slices.DeleteFunc(slices.Clone(l.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !strings.HasPrefix(name, "GIT_CONFIG_") &&
			!slices.Contains([]string{"HOME", "XDG_CONFIG_HOME", "PWD", "DEVELOPER_DIR"}, name)
	})
	gitDir := l.GitDir
	// With a relative path, includeIf "gitdir:" also matches the links through which the user's shell came here.
	if gitDir == filepath.Join(l.Root, ".git") {
		gitDir = ".git"
	}
	// The trace2 settings would have git write to any file or socket.
	return append(env, "GIT_DIR="+gitDir, "LC_ALL=C", "GIT_TRACE2=0", "GIT_TRACE2_EVENT=0", "GIT_TRACE2_PERF=0")
}
