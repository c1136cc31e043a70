package gitsync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// maxOutput also stops a small tree that expands to billions of paths.
const maxOutput = 256 << 20

// session runs plumbing commands on the real repository. Its work tree is an empty directory, since even writing an
// index can make git read the user's files through a filter.
type session struct {
	*Repo
	ctx context.Context
	// scratch is inside the objects directory, so that a pack can be renamed into place.
	scratch string
	inUse   *os.File
	env     []string
}

func (r *Repo) session(ctx context.Context) (*session, error) {
	r.Recover()
	inUse, err := r.newScratch()
	if err != nil {
		return nil, err
	}
	scratch := inUse.Name()
	g := &session{Repo: r, ctx: ctx, scratch: scratch, inUse: inUse, env: []string{
		"PATH=/usr/bin:/bin", "LC_ALL=C", "GIT_DIR=" + r.gitDir, "GIT_WORK_TREE=" + filepath.Join(scratch, "tree"),
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_TERMINAL_PROMPT=0",
		// These can lie in a workspace, where commands write.
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		// Only reflogs show this.
		"GIT_COMMITTER_NAME=nestbox", "GIT_COMMITTER_EMAIL=nestbox@localhost",
	}}
	w := newWriter(scratch, r.owner)
	w.mkdir("tree")
	w.mkdir("incoming/pack")
	w.text("incoming/info/alternates", "../..\n")
	if err := errors.Join(w.close(), g.disableConfiguredHooks()); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *session) close() { _, _ = os.RemoveAll(g.scratch), g.inUse.Close() }

// with returns a session whose commands have one more environment variable.
func (g *session) with(variable string) *session {
	other := *g
	other.env = append(slices.Clone(g.env), variable)
	return &other
}

// run returns a command's output without its last line break.
func (g *session) run(input string, args ...string) (string, error) {
	return g.pipe(strings.NewReader(input), args...)
}

func (g *session) pipe(input io.Reader, args ...string) (string, error) {
	var options []string
	for _, option := range []string{
		"core.hooksPath=/dev/null", "core.fsmonitor=", "gc.auto=0", "maintenance.auto=false", "protocol.allow=never",
		"core.splitIndex=false", "index.sparse=false", "core.sparseCheckout=false", "core.ignoreStat=false",
		"core.protectHFS=true", "core.quotePath=true",
	} {
		options = append(options, "-c", option)
	}
	cmd := exec.CommandContext(g.ctx, g.program, append(options, args...)...)
	stdout, stderr := &bounded{left: maxOutput}, &bounded{left: maxSmallFile}
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = filepath.Join(g.scratch, "tree"), g.env, input, stdout, stderr
	// Ctrl-C at the terminal must not stop git between two refs, and on SIGTERM git removes its locks.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	if g.owner.other() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(g.owner.uid), Gid: uint32(g.owner.gid)}
	}
	if err := cmd.Run(); err != nil {
		// The message can quote what a container sent.
		return "", fmt.Errorf("git %s: %w: %.300q",
			args[0], errors.Join(g.ctx.Err(), err), bytes.TrimSpace(stderr.data))
	}
	return strings.TrimSuffix(string(stdout.data), "\n"), nil
}

type bounded struct {
	data []byte
	left int
}

func (b *bounded) Write(p []byte) (int, error) {
	b.left -= len(p)
	if b.left < 0 {
		return 0, errors.New("too much output")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

func lines(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\n") + "\n"
}

// records splits the output of a command that was given -z.
func records(output string) []string {
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 })
}
