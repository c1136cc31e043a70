package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/stall"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// write has a container apply changes to a volume.
func (m *Maker) write(ctx context.Context, into container.Mount, changes []snapshot.Change, dates Dates) error {
	sendAll := func(w io.Writer) error { return send(w, m.Store, changes, dates, route{}) }
	if !m.Remote {
		return m.stream(ctx, into, sendAll)
	}
	r, done := m.held.plan(ctx, m.Store, into, changes)
	// A container names each Held file at most once.
	var missed strings.Builder
	names := &boundedWriter{to: &missed, full: errors.New("a container asks for more files than it was given")}
	for name := range r.held {
		names.room += int64(len(name)) + 1
	}
	spec := container.Spec{Mounts: append(r.mounts, into), Stdout: names}
	err := m.feed(ctx, spec, r.remote.Args(guestcopy.WriteArgs(into.Target)), func(w io.Writer) error {
		return send(w, m.Store, changes, dates, r)
	})
	done()
	if err != nil || missed.Len() == 0 {
		return err
	}
	changes, dates = only(strings.Split(missed.String(), "\x00"), changes, dates)
	return m.stream(ctx, into, sendAll)
}

// only returns the changes to some paths, with their dates and those of their directories.
func only(paths []string, changes []snapshot.Change, dates Dates) (some []snapshot.Change, theirs Dates) {
	slices.Sort(paths)
	theirs = Dates{}
	for _, c := range changes {
		if _, found := slices.BinarySearch(paths, c.Path); !found {
			continue
		}
		some = append(some, c)
		for _, name := range []string{c.Path, path.Dir(c.Path)} {
			if date, given := dates[name]; given {
				theirs[name] = date
			}
		}
	}
	return some, theirs
}

// boundedWriter fails with full rather than write more than room bytes.
type boundedWriter struct {
	to   io.Writer
	room int64
	full error
}

func (b *boundedWriter) Write(p []byte) (int, error) {
	b.room -= int64(len(p))
	if b.room < 0 {
		return 0, b.full
	}
	return b.to.Write(p)
}

// stream has a container apply the changes that produce writes.
func (m *Maker) stream(ctx context.Context, into container.Mount, produce func(io.Writer) error) error {
	args := guestcopy.WriteArgs(into.Target)
	if m.Remote {
		args = guestcopy.Remote{}.Args(args)
	}
	return m.feed(ctx, container.Spec{Mounts: []container.Mount{into}}, args, produce)
}

// feed runs guestcopy in a container, and gives it what produce writes.
func (m *Maker) feed(ctx context.Context, spec container.Spec, args []string, produce func(io.Writer) error) error {
	stream, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		// An empty write returns at the container's first read. Until then the compressor's memory is not needed.
		_, err := w.Write(nil)
		if err == nil {
			err = m.compress(w, produce)
		}
		_ = w.CloseWithError(err)
		sent <- err
	}()
	spec.Stdin = stream
	err := m.run(ctx, spec, args)
	_ = stream.Close()
	// A stream that was cut between two entries looks whole to the container.
	if sendErr := <-sent; sendErr != nil && !errors.Is(sendErr, io.ErrClosedPipe) {
		return sendErr
	}
	return err
}

func (m *Maker) compress(w io.Writer, produce func(io.Writer) error) error {
	if m.Remote {
		return guestcopy.Compress(w, produce)
	}
	return produce(w)
}

// forRead returns all the mounts of a container that reads the given ones.
func (m *Maker) forRead(mounts []container.Mount) []container.Mount {
	if m.Remote {
		return append(slices.Clip(mounts), stashMount())
	}
	return mounts
}

// read returns a state with the changes that a container prints. likely is the tree that the host last knew the
// directory to hold, whose content a remote engine does not send again.
func (m *Maker) read(
	ctx context.Context, from state, likely snapshot.Hash, mounts []container.Mount, args []string,
) (state, error) {
	request := guestcopy.Request{Skip: from.leftOut}
	var remote guestcopy.Remote
	if m.Remote {
		remote, request.Known = m.held.remote(), knownContent(m.Store, from.tree, cmp.Or(likely, from.tree))
	}
	var got delivery
	err := m.consume(ctx, remote, request, m.forRead(mounts), args, func(stream io.Reader) (err error) {
		got, err = receive(stream, m.Store, m.MaxBytes, request.Known)
		return err
	})
	if err != nil {
		return state{}, err
	}
	if m.Remote {
		m.held.received(remote, slices.DeleteFunc(slices.Clone(got.changes), func(c snapshot.Change) bool {
			return request.Known[c.After.Hash] > 0
		}))
	}
	tree, treeErr := m.Store.Edit(from.tree, got.changes)
	times, timesErr := m.Store.EditTimes(from.times, got.dates)
	return state{tree, times, got.skew, from.leftOut}, cmp.Or(treeErr, timesErr)
}

// consume runs guestcopy in a container, and gives use what it prints. remote counts only on a remote engine.
func (m *Maker) consume(
	ctx context.Context, remote guestcopy.Remote, request guestcopy.Request, mounts []container.Mount, args []string,
	use func(io.Reader) error,
) error {
	stream, w := io.Pipe()
	used := make(chan error, 1)
	go func() {
		var err error
		if m.Remote {
			err = guestcopy.Decompress(stream, use)
		} else {
			err = use(stream)
		}
		if err == nil {
			_, _ = io.CopyN(io.Discard, stream, 1<<20)
		}
		_ = stream.CloseWithError(err)
		used <- err
	}()
	if m.Remote {
		args = remote.Args(args)
	}
	err := m.feed(ctx, container.Spec{Mounts: mounts, Stdout: w}, args, func(w io.Writer) error {
		_, err := io.Copy(w, request.Reader())
		return err
	})
	_ = w.CloseWithError(err)
	return cmp.Or(<-used, err)
}

// run runs guestcopy in a container.
func (m *Maker) run(ctx context.Context, spec container.Spec, args []string) error {
	if m.Remote {
		watched, watch, stop := stall.Start(ctx)
		defer stop()
		ctx, spec.Stdin, spec.Stdout = watched, watch.Reader(spec.Stdin), watch.Writer(cmp.Or(spec.Stdout, io.Discard))
	}
	stderr := truncate.New(1000)
	spec.Argv = append([]string{protocol.GuestPath, protocol.ModeCopy}, args...)
	spec.Stderr, spec.NoDiskLimit = stderr, true
	result, err := m.Runner.Run(ctx, spec)
	if err == nil && result.ExitCode != 0 {
		message := strings.TrimSpace(strings.TrimPrefix(stderr.String(), "nestbox:"))
		err = fmt.Errorf("%s (exit code %d, limits hit: %v)", message, result.ExitCode, result.Hit)
	}
	return err
}
