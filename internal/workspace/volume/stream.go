package volume

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Bounds on the changes that come out of a container.
const (
	maxChanges = 1_000_000
	maxPath    = 4096
	maxDepth   = 256
	// maxNames bounds the bytes of all paths, however much content may come with them.
	maxNames = 1 << 30
)

// errTooManyChanges starts the error for changes that are over those bounds, or over the Maker's.
var errTooManyChanges = errors.New("its changes are over")

func tooManyChanges(maxBytes int64) error {
	return fmt.Errorf("%w %s or %d files", errTooManyChanges, units.BytesSize(float64(maxBytes)), maxChanges)
}

// send writes changes as a stream. It leaves out a file that was too large to be stored.
func send(w io.Writer, store *snapshot.Store, changes []snapshot.Change, dates Dates, r route) error {
	stream, touched := guestcopy.NewWriter(w), maps.Clone(dates)
	for _, c := range changes {
		if err := sendChange(stream, store, c, dates[c.Path], r); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		delete(touched, c.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(touched)) {
		touch := guestcopy.Change{Kind: guestcopy.Touched, Path: path, Time: touched[path]}
		if err := stream.Add(touch, nil); err != nil {
			return err
		}
	}
	return stream.Close()
}

func sendChange(stream *guestcopy.Writer, store *snapshot.Store, c snapshot.Change, date time.Time, r route) error {
	sent := guestcopy.Change{Kind: guestcopy.Deleted, Path: c.Path, Mode: uint32(c.After.Mode), Time: date}
	switch c.After.Kind {
	case snapshot.Dir:
		sent.Kind = guestcopy.Dir
	case snapshot.Link:
		target, err := store.Bytes(c.After.Hash)
		if err != nil {
			return err
		}
		sent.Kind, sent.Target = guestcopy.Link, string(target)
	case snapshot.File:
		sent.Kind, sent.Size = guestcopy.File, c.After.Size
		sent.Target = r.held[c.Path]
		if sent.Target != "" {
			sent.Kind = guestcopy.Held
			break
		}
		if r.keep[c.Path] {
			sent.Target = guestcopy.InStash(c.After.Hash)
		}
		content, err := store.Reader(c.After.Hash)
		if err != nil {
			return err
		}
		defer content.Close()
		return stream.Add(sent, content)
	}
	return stream.Add(sent, nil)
}

// delivery is what a stream from a container holds.
type delivery struct {
	// changes have no Before.
	changes []snapshot.Change
	dates   Dates
	// skew is how far the container's clock is ahead.
	skew  time.Duration
	known map[[sha256.Size]byte]int64
}

// receive stores the content of an untrusted stream. It may name only the known content without sending it, since
// the store also holds what the engine must never get.
func receive(r io.Reader, store *snapshot.Store, maxBytes int64, known map[[sha256.Size]byte]int64) (delivery, error) {
	stream, got := guestcopy.NewReader(r), delivery{dates: Dates{}, known: known}
	for content, names := int64(0), int64(0); ; {
		c, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return delivery{}, err
		}
		// Names count too, since they are held in memory.
		content, names = content+min(max(c.Size, 0), maxBytes+1), names+int64(len(c.Path)+len(c.Target))
		if content+names > maxBytes || names > maxNames || len(got.changes) == maxChanges ||
			len(got.dates) > maxChanges {
			return delivery{}, fmt.Errorf("%w; have it remove what it does not need, or raise --snapshot-size",
				tooManyChanges(maxBytes))
		}
		if err := got.add(c, stream, store); err != nil {
			return delivery{}, err
		}
	}
}

func (d *delivery) add(c guestcopy.Change, content io.Reader, store *snapshot.Store) error {
	if c.Kind == guestcopy.Touched && c.Path == guestcopy.Clock {
		d.skew = time.Until(c.Time)
		return nil
	}
	if err := checkPath(c.Path); err != nil {
		return err
	}
	if !c.Time.IsZero() {
		d.dates[c.Path] = c.Time
	}
	if c.Kind == guestcopy.Touched {
		return nil
	}
	after, err := d.receiveEntry(c, content, store)
	d.changes = append(d.changes, snapshot.Change{Path: c.Path, After: after})
	return err
}

func checkPath(path string) error {
	names := strings.Split(path, "/")
	for _, name := range names {
		if !snapshot.ValidName(name) || len(path) > maxPath || len(names) > maxDepth {
			return fmt.Errorf("its changes hold the path %.100q, which is too long or leads out of the workspace", path)
		}
	}
	return nil
}

func (d *delivery) receiveEntry(
	c guestcopy.Change, content io.Reader, store *snapshot.Store,
) (e snapshot.Entry, err error) {
	switch {
	case c.Kind == guestcopy.Deleted:
	case c.Kind == guestcopy.Dir:
		e = snapshot.Entry{Kind: snapshot.Dir, Mode: fs.FileMode(c.Mode & 0o777)}
	case c.Kind == guestcopy.File:
		e = snapshot.Entry{Kind: snapshot.File, Mode: fs.FileMode(c.Mode & 0o777)}
		e.Hash, e.Size, err = store.Put(content)
	case c.Kind == guestcopy.Held:
		e = snapshot.Entry{Kind: snapshot.File, Mode: fs.FileMode(c.Mode & 0o777), Size: c.Size}
		if e.Hash, err = snapshot.ParseHash(c.Target); err != nil || c.Size <= 0 || d.known[e.Hash] != c.Size {
			err = fmt.Errorf("its changes hold %q without its content", c.Path)
		}
	case c.Kind == guestcopy.Link && c.Target != "" && len(c.Target) < maxPath:
		e = snapshot.Entry{Kind: snapshot.Link, Size: int64(len(c.Target))}
		e.Hash, err = store.PutBytes([]byte(c.Target))
	default:
		err = fmt.Errorf("its changes hold %q, which is no file, directory or link", c.Path)
	}
	return e, err
}
