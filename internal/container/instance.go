package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/yamux"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// answerTimeout bounds the wait for a message that a healthy guest sends at once.
const answerTimeout = 30 * time.Second

// instance is a started container whose guest waits for its one command.
type instance struct {
	Container
	key     string
	session *yamux.Session
	stream  *yamux.Stream
	control *protocol.Conn
	hello   protocol.Hello
	// handover is nil unless the guest hands connections over.
	handover *net.UnixConn
	// sources are the host's files as they were when they were mounted. The engine follows links.
	sources map[string]os.FileInfo
	masks   []maskMount
	// mounts are the others, for the guest to check.
	mounts []protocol.Mount
}

// unfitError is a failure that another container would have too, so the pool does not retry it.
type unfitError struct{ error }

func (e unfitError) Unwrap() error { return e.error }

func mountsKey(mounts []Mount) string { return fmt.Sprintf("%#v", mounts) }

// startInstance returns a container that has said hello. On an error it may also return one to remove.
func startInstance(engine Engine, mounts []Mount, handoverDir string) (*instance, error) {
	c := &instance{key: mountsKey(mounts), sources: map[string]os.FileInfo{}}
	all, err := c.resolveMounts(mounts)
	if err == nil {
		c.masks, err = findMasks(mounts)
		defer holdMasked(c.masks)()
	}
	if err != nil {
		return nil, unfitError{err}
	}
	offer := offerHandover(handoverDir)
	if offer != nil {
		defer offer.withdraw()
		all = append(all, offer.mount())
	}
	for _, m := range all {
		if m.Masks == (Inodes{}) {
			volume := m.Kind != Bind && m.Kind != Memory
			c.mounts = append(c.mounts, protocol.Mount{Path: m.Target, ReadOnly: m.ReadOnly, Volume: volume})
		}
	}
	// A start is never cancelled: the engine would finish it anyway, and leave a container that nobody knows.
	c.Container, err = engine.Start(context.Background(), all, func(pipe io.ReadWriteCloser) (err error) {
		c.session, err = protocol.HostSession(pipe)
		if err == nil {
			c.stream, err = c.session.OpenStream()
		}
		return err
	})
	moved := checkMasks(c.masks)
	switch {
	case moved != nil && err != nil:
		return nil, unfitError{moved}
	case moved != nil:
		return c, unfitError{moved}
	case err != nil:
		return nil, err
	}
	c.control = protocol.NewConn(c.stream)
	if err := c.await(&c.hello); err != nil {
		return c, c.Explain(fmt.Errorf("a container's guest did not start (%w)", err))
	}
	if c.hello.Protocol != protocol.Protocol {
		return c, unfitError{errors.New(
			"the guest is from another version of nestbox; build it from the same source as this program")}
	}
	if c.hello.Problem != "" {
		return c, unfitError{errors.New(c.hello.Problem)}
	}
	if offer != nil && c.hello.Handover {
		c.handover, err = offer.accept()
	}
	return c, err
}

// Remove implements Container.
func (c *instance) Remove(ctx context.Context) error {
	if c.handover != nil {
		_ = c.handover.Close()
	}
	return c.Container.Remove(ctx)
}

// resolveMounts checks the mounts, remembers their sources, and adds the directories that every command needs.
func (c *instance) resolveMounts(mounts []Mount) ([]Mount, error) {
	var all []Mount
	for _, m := range mounts {
		if !path.IsAbs(m.Target) || !utf8.ValidString(m.Source+m.Target) {
			return nil, fmt.Errorf("cannot mount at %q: the engine takes only absolute paths in UTF-8", m.Target)
		}
		if m.Kind == Bind {
			info, err := os.Stat(m.Source)
			if err != nil {
				return nil, fmt.Errorf("cannot mount %s: %w", m.Source, errors.Unwrap(err))
			}
			c.sources[m.Source] = info
		}
		all = append(all, m)
	}
	for _, target := range []string{"/tmp", Home} {
		if !slices.ContainsFunc(mounts, func(m Mount) bool { return m.Target == target }) {
			all = append(all, Mount{Kind: Memory, Target: target})
		}
	}
	return all, nil
}

func (c *instance) await(m protocol.Message) error {
	_ = c.stream.SetReadDeadline(time.Now().Add(answerTimeout))
	defer func() { _ = c.stream.SetReadDeadline(time.Time{}) }()
	return c.control.Receive(m)
}

// stale reports a container that has died, or whose mounts no longer show the host's files: a mount stays on the
// old file when the host replaces it.
func (c *instance) stale() bool {
	for source, then := range c.sources {
		if now, err := os.Stat(source); err != nil || !os.SameFile(then, now) {
			return true
		}
	}
	return c.session.IsClosed() || slices.ContainsFunc(c.masks, maskMount.moved)
}
