package snapshot

import (
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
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
	return sc.readIn(newCrew(ctx), int(root.Fd()), top)
}

func (sc *Scanner) readIn(c crew, fd int, dir *node) error {
	var pending []*node
	for _, n := range dir.children {
		if n.pending {
			pending = append(pending, n)
		}
	}
	return c.each(pending, func(n *node) error {
		switch n.Kind {
		case File:
			return sc.readFile(c.ctx, fd, n)
		case Link:
			return sc.readLink(fd, n)
		}
		inner, err := openAt(fd, n.Name, unix.O_DIRECTORY)
		if err != nil {
			return n.failed(err)
		}
		defer unix.Close(inner)
		return sc.readIn(c, inner, n)
	})
}

func (sc *Scanner) readLink(dir int, n *node) error {
	now := time.Now()
	target, err := readLinkAt(dir, n.Name)
	if err != nil {
		return n.failed(err)
	}
	st, err := statAt(dir, n.Name)
	n.Size = int64(len(target))
	n.settled = err == nil && st == n.key.stamp && st.settledAt(now) && st.size == n.Size
	n.Hash, err = sc.store.PutBytes(target)
	return err
}

// readFile reads no more than the size that it finds on opening, however fast the file grows.
func (sc *Scanner) readFile(ctx context.Context, dir int, n *node) error {
	now := time.Now()
	fd, st, err := openFileAt(dir, n.Name)
	if err != nil {
		return n.failed(err)
	}
	grown := st.size - n.Size
	n.Entry, n.key.stamp = st.entry(), st
	if grown > 0 && (grown > sc.spare.Load() || sc.spare.Add(-grown) < 0) {
		n.Hash = st.standIn()
		return unix.Close(fd)
	}
	if st.size < largeObject {
		defer unix.Close(fd)
		var data []byte
		if data, err = readUpTo(fd, st.size); err != nil {
			return n.failed(err)
		}
		n.Size = int64(len(data))
		n.Hash, err = sc.store.PutBytes(data)
	} else {
		file := os.NewFile(uintptr(fd), n.Name)
		defer file.Close()
		if n.Hash, n.Size, err = sc.store.putClone(file, st.size); err != nil {
			n.Hash, n.Size, err = sc.store.putLarge(interruptible{ctx, io.NewSectionReader(file, 0, st.size)})
		}
	}
	n.settled = st.settledAt(now) && n.Size == st.size
	return err
}

// readUpTo does without an os.File, whose set-up costs as much as reading a small file.
func readUpTo(fd int, size int64) ([]byte, error) {
	data, filled := make([]byte, size), 0
	for n := -1; n != 0 && filled < len(data); filled += n {
		err := retry(func() (err error) {
			n, err = unix.Read(fd, data[filled:])
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return data[:filled], nil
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
