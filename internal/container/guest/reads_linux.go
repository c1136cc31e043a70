package guest

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

const (
	// maxReadBytes bounds the paths that an Exit lists.
	maxReadBytes = 512 << 10
	readsPoll    = 20 * time.Millisecond
	readEvents   = unix.IN_ACCESS | unix.IN_CLOSE_NOWRITE | unix.IN_MOVED_FROM
	makeEvents   = unix.IN_CREATE | unix.IN_MOVED_TO
)

// readWatch learns from inotify which files of a directory a command reads, and which directories it lists.
type readWatch struct {
	fd int
	// dirs holds the path of each watched directory, by its descriptor.
	dirs map[int]string
	// first says of each path whether it was read (true) or made (false) first.
	first map[string]bool
	bytes int
	// lost is set once the list may lack something.
	lost bool
}

// watchReads begins to watch. Call finish when the command has ended. That returns nil if root is empty.
func watchReads(root string) (finish func() *protocol.Reads) {
	if root == "" {
		return func() *protocol.Reads { return nil }
	}
	w := &readWatch{dirs: map[int]string{}, first: map[string]bool{}}
	if w.watch(root) != nil {
		return func() *protocol.Reads { return &protocol.Reads{Unknown: true} }
	}
	stop := make(chan struct{})
	go func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(readsPoll):
				w.drain()
			}
		}
	}()
	return func() *protocol.Reads {
		stop <- struct{}{}
		w.drain()
		if w.lost {
			return &protocol.Reads{Unknown: true}
		}
		maps.DeleteFunc(w.first, func(_ string, read bool) bool { return !read })
		return &protocol.Reads{Paths: protocol.Convert[protocol.Raw](slices.Sorted(maps.Keys(w.first)))}
	}
}

func (w *readWatch) watch(root string) (err error) {
	// All directories are listed before the first is watched, or the listing would count as the command's.
	var dirs []string
	err = filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, dir)
		}
		return err
	})
	if err != nil {
		return err
	}
	if w.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return err
	}
	for _, dir := range dirs {
		id, err := unix.InotifyAddWatch(w.fd, dir, readEvents|makeEvents)
		if err != nil {
			// The watches count against a limit that the engine's whole machine shares.
			_ = unix.Close(w.fd)
			return err
		}
		w.dirs[id], _ = filepath.Rel(root, dir)
	}
	return nil
}

func (w *readWatch) drain() {
	var buf [64 << 10]byte
	for {
		n, err := unix.Read(w.fd, buf[:])
		if err != nil {
			return
		}
		for events := buf[:n]; len(events) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			w.note(path.Join(w.dirs[int(id)], string(name)), mask)
			events = events[end:]
		}
	}
}

func (w *readWatch) note(name string, mask uint32) {
	_, known := w.first[name]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0, w.bytes > maxReadBytes:
		w.lost = true
	case known, mask&unix.IN_ISDIR != 0 && mask&unix.IN_CLOSE_NOWRITE != 0:
		// To open a directory is not yet to list it.
	case mask&makeEvents != 0:
		w.first[name] = false
	case mask&readEvents != 0:
		w.first[name] = true
		w.bytes += len(name) + 8
	}
}
