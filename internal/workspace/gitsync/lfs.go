package gitsync

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/gitfilter"
)

// lfsScratch starts the name of a file in which an object is checked. Git-lfs removes what a kill leaves there.
const lfsScratch = "tmp/nestbox-"

// lfsStore returns the real directory that holds "objects" for LFS.
func (r *Repo) lfsStore() string {
	if r.user.LFS != nil {
		return r.user.LFS.Store
	}
	return filepath.Join(r.common, "lfs")
}

// LFSMount returns the mount of the real LFS objects, if there are any. Git-lfs looks for them beside the alternate.
func (r *Repo) LFSMount() (m Mount, found bool) {
	m = Mount{Source: filepath.Join(r.lfsStore(), "objects"), ReadOnly: true}
	m.Target = path.Join(path.Dir(r.alternate), "lfs/objects")
	return m, r.user.showsLFS
}

// lfsObjects returns the sizes of a store's objects, by their paths from it.
func lfsObjects(store string) (map[string]int64, error) {
	sizes := map[string]int64{}
	if !isDir(store, "objects") {
		return sizes, nil
	}
	return sizes, walk(store, "objects", func(name string, st safefs.Stamp) error {
		if st.IsRegular() && gitfilter.IsObject(strings.TrimPrefix(name, "objects/")) {
			sizes[name] = st.Size
		}
		return nil
	})
}

// copyLFSObjects gives an exported directory the objects of another store. earlier is as for copyFrom.
func copyLFSObjects(w *writer, store, earlier string) {
	sizes, err := lfsObjects(store)
	w.err = errors.Join(w.err, err)
	for name, size := range sizes {
		if earlier != "" && w.share(earlier, "lfs/"+name) {
			continue
		}
		if file, err := safefs.OpenBelow(store, name); err == nil {
			w.stream("lfs/"+name, io.LimitReader(file, size), 0o644)
			_ = file.Close()
		}
	}
}

// importLFS adds the directory's LFS objects to the real store, but for those whose content does not match their name.
func (d *Dir) importLFS(ctx context.Context, limit int64) error {
	from, to := filepath.Join(d.path, "lfs"), d.repo.lfsStore()
	sizes, err := lfsObjects(from)
	if err != nil {
		return err
	}
	left := limit
	for name, size := range sizes {
		if st, err := safefs.StatBelow(to, name); err == nil && st.Size == size {
			delete(sizes, name)
			continue
		}
		left -= size
		if left < 0 {
			return fmt.Errorf("the new LFS objects are over %s; raise --snapshot-size", units.BytesSize(float64(limit)))
		}
	}
	if len(sizes) == 0 {
		return nil
	}
	if !isDir(to, ".") {
		parent := newWriterBelow(filepath.Dir(to), d.repo.owner)
		parent.mkdir(filepath.Base(to))
		if err := parent.close(); err != nil {
			return err
		}
	}
	w := newWriterBelow(to, d.repo.owner)
	for name, size := range sizes {
		if w.err == nil {
			w.err = errors.Join(ctx.Err(), addLFSObject(w, from, name, size))
		}
	}
	return w.close()
}

// addLFSObject hashes the bytes that it writes, since a command may still be changing the source. The object is on
// disk before it has its name.
func addLFSObject(w *writer, from, name string, size int64) error {
	source, err := safefs.OpenBelow(from, name)
	if err != nil {
		return err
	}
	defer source.Close()
	hash, scratch := sha256.New(), lfsScratch+rand.Text()
	defer func() { _ = w.root.Remove(scratch) }()
	w.stream(scratch, io.TeeReader(io.LimitReader(source, size), hash), 0o644)
	if w.err != nil || hex.EncodeToString(hash.Sum(nil)) != path.Base(name) {
		return w.err
	}
	file, err := w.root.Open(scratch)
	if err != nil {
		return err
	}
	w.mkdir(path.Dir(name))
	if err := errors.Join(w.err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return w.root.Rename(scratch, name)
}

// lackingLFSObject returns a file that the moves' new commits point to, and whose object the real store lacks.
func (d *Dir) lackingLFSObject(g *session, moves []Move) (string, error) {
	if !exists(d.path, "lfs") && !g.user.showsLFS {
		return "", nil
	}
	file, err := d.lackingAmong(g, moves, "--objects")
	if file == "" {
		return "", err
	}
	// A rewritten commit repeats pointers that the user has, perhaps without their objects. Leaving those out is slow.
	return d.lackingAmong(g, moves, "--objects-edge-aggressive")
}

func (d *Dir) lackingAmong(g *session, moves []Move, listObjects string) (string, error) {
	store := g.lfsStore()
	listed, err := g.listNew(moves, listObjects, "--missing=allow-any")
	if listed == "" {
		return "", err
	}
	pointers, err := g.pointersAmong(listed)
	for p, file := range pointers {
		st, err := safefs.StatBelow(store, "objects/"+p.Name())
		// Some users keep pointers without objects, but then the sandbox has not made the object either.
		excused := g.user.LFS != nil && g.user.LFS.AllowMissing && !exists(d.path, "lfs/objects/"+p.Name())
		if p.Size > 0 && (err != nil || st.Size != p.Size) && !excused {
			return file, nil
		}
	}
	return "", err
}

// pointersAmong takes lines of an object's id and its path, and returns the path of each LFS pointer.
func (g *session) pointersAmong(listed string) (map[gitfilter.Pointer]string, error) {
	described, err := g.run(listed+"\n", "cat-file", "--batch-check=%(objecttype) %(objectsize) %(objectname) %(rest)")
	if err != nil {
		return nil, err
	}
	var small, paths []string
	var sizes []int
	for line := range strings.SplitSeq(described, "\n") {
		fields := strings.SplitN(line, " ", 4)
		if len(fields) < 4 || fields[0] != "blob" {
			continue
		}
		if size, err := strconv.Atoi(fields[1]); err == nil && size < gitfilter.MaxPointer {
			small, paths, sizes = append(small, fields[2]), append(paths, fields[3]), append(sizes, size)
		}
	}
	blobs, err := g.run(lines(small), "cat-file", "--batch=")
	pointers := map[gitfilter.Pointer]string{}
	// Each blob stands between two line breaks, and run has taken away the last.
	blobs += "\n"
	for i, size := range sizes {
		if len(blobs) < size+2 {
			return nil, errors.Join(err, errors.New("git cat-file printed too little"))
		}
		if p, isPointer := gitfilter.ParsePointer([]byte(blobs[1 : size+1])); isPointer {
			pointers[p] = paths[i]
		}
		blobs = blobs[size+2:]
	}
	return pointers, err
}

// StagedLFSObjects returns the objects that the real index points to, as paths from LFSMount's source.
func (r *Repo) StagedLFSObjects(ctx context.Context) (map[string]bool, error) {
	g, err := r.session(ctx)
	if err != nil {
		return nil, err
	}
	defer g.close()
	staged, err := g.run("", "ls-files", "--stage", "-z")
	var ids []string
	for _, record := range records(staged) {
		ids = append(ids, strings.Fields(record)[1])
	}
	if len(ids) == 0 {
		return nil, err
	}
	pointers, err := g.pointersAmong(strings.Join(ids, "\n"))
	names := map[string]bool{}
	for p := range pointers {
		names[p.Name()] = true
	}
	return names, err
}
