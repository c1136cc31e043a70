package snapshot

import (
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// readAll stores the content of every pending file.
func (sc *Scanner) readAll(ctx context.Context, top *node) error {
	if !top.pending {
		return ctx.Err()
	}
	root, err := sc.openRoot()
	if err != nil {
		return err
	}
	defer root.Close()
	return sc.readIn(newWorkers(ctx), int(root.Fd()), top)
}

func (sc *Scanner) readIn(w workers, fd int, dir *node) error {
	var pending []*node
	for _, n := range dir.children {
		if n.pending {
			pending = append(pending, n)
		}
	}
	return w.each(pending, func(n *node) error {
		switch n.Kind {
		case File:
			return sc.readFile(w.ctx, fd, n)
		case Link:
			return sc.readLink(fd, n)
		}
		inner, err := safefs.OpenDirAt(fd, n.Name)
		if err != nil {
			return n.failed(err)
		}
		defer unix.Close(inner)
		return sc.readIn(w, inner, n)
	})
}

func (sc *Scanner) readLink(dir int, n *node) error {
	now := time.Now()
	target, err := safefs.ReadlinkAt(dir, n.Name)
	if err != nil {
		return n.failed(err)
	}
	st, err := safefs.StatAt(dir, n.Name)
	n.Size = int64(len(target))
	n.settled = err == nil && st == n.key.Stamp && st.SettledAt(now) && st.Size == n.Size
	n.Hash, err = sc.store.PutBytes(target)
	return err
}

// readFile reads no more than the size that it finds on opening, however fast the file grows.
func (sc *Scanner) readFile(ctx context.Context, dir int, n *node) error {
	now := time.Now()
	fd, st, err := safefs.OpenFileAt(dir, n.Name)
	if err != nil {
		return n.failed(err)
	}
	grown := st.Size - n.Size
	n.Entry, n.key.Stamp = entryOf(st), st
	if grown > 0 && (grown > sc.spare.Load() || sc.spare.Add(-grown) < 0) {
		n.Hash = placeholder(st)
		return unix.Close(fd)
	}
	if st.Size < largeObject {
		defer unix.Close(fd)
		var data []byte
		if data, err = safefs.ReadUpTo(fd, st.Size); err != nil {
			return n.failed(err)
		}
		n.Size = int64(len(data))
		n.Hash, err = sc.store.PutBytes(data)
	} else {
		file := os.NewFile(uintptr(fd), n.Name)
		defer file.Close()
		if n.Hash, n.Size, err = sc.store.putClone(ctx, file, st.Size); err != nil {
			n.Hash, n.Size, err = sc.store.putLarge(interruptible{ctx, io.NewSectionReader(file, 0, st.Size)})
		}
	}
	n.settled = st.SettledAt(now) && n.Size == st.Size
	return err
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
