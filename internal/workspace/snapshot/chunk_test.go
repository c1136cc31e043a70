package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/iotest"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// copyAsClone stands in for a file system with reflinks.
func copyAsClone(source *os.File, path string) (*os.File, error) {
	data, err := io.ReadAll(io.NewSectionReader(source, 0, 1<<40))
	if err = errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func (f *fixture) wantContent(content []byte) {
	f.t.Helper()
	if got, err := f.store.Bytes(sha256.Sum256(content)); err != nil || !bytes.Equal(got, content) {
		f.t.Fatalf("read %d of %d bytes: %v", len(got), len(content), err)
	}
}

func (f *fixture) put(content []byte) Hash {
	f.t.Helper()
	hash, size, err := f.store.Put(iotest.DataErrReader(bytes.NewReader(content)))
	if err != nil || hash != sha256.Sum256(content) || size != int64(len(content)) {
		f.t.Fatalf("stored %d of %d bytes as %s: %v", size, len(content), hash, err)
	}
	return hash
}

func TestStorageGrowsWithTheChange(t *testing.T) {
	scan := func(f *fixture, content []byte) {
		f.write("big", string(content))
		f.take()
	}
	for name, store := range map[string]func(*fixture, []byte){
		"put":  func(f *fixture, content []byte) { f.put(content) },
		"scan": scan,
		"reflink": func(f *fixture, content []byte) {
			f.store.clone = copyAsClone
			scan(f, content)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, first := newFixture(t), noise(1, 6<<20)
			versions := [][]byte{
				first, slices.Concat(first, []byte("x\n")), slices.Concat(first, []byte("x\nx\n")),
				slices.Concat(first[:3<<20], []byte("inserted"), first[3<<20:]), first[100:], first,
			}
			for i, content := range versions {
				before := f.store.Size()
				store(f, content)
				f.close()
				f.open()
				if grown := f.store.Size() - before; i > 0 && grown > maxChunk {
					t.Errorf("version %d took %d bytes", i, grown)
				}
			}
			for _, content := range versions {
				f.wantContent(content)
			}
		})
	}
}

func TestAChunkedFileIsWrittenBack(t *testing.T) {
	f, content := newFixture(t), string(noise(1, 2*largeObject))
	f.write("big", content)
	want, before := describe(t, f.root), f.take()
	f.write("big", content+"more")
	changes := f.diff(f.take(), before)
	f.close()
	f.open()
	f.wantConflicts(changes)
	ok(t, f.store.Apply(f.root, changes, ApplyOptions{UID: os.Getuid(), GID: os.Getgid(), Check: true}))
	if !maps.Equal(describe(t, f.root), want) {
		t.Error("the file is not as it was")
	}
}

func TestContentOfEveryShapeComesBack(t *testing.T) {
	f := newFixture(t)
	f.put(noise(1, minChunk))
	for _, content := range [][]byte{
		noise(1, largeObject), noise(2, packLimit+largeObject), make([]byte, 3*largeObject),
		bytes.Repeat([]byte("ab"), largeObject),
	} {
		f.put(content)
		f.wantContent(content)
	}
	// This is a large file that shrank while it was read.
	for _, content := range [][]byte{nil, []byte("one chunk")} {
		_, _, err := f.store.putLarge(bytes.NewReader(content))
		ok(t, err)
		f.wantContent(content)
	}
}

func TestAStreamThatBreaksOffStoresNothing(t *testing.T) {
	f := newFixture(t)
	cut := io.MultiReader(bytes.NewReader(noise(1, 2*largeObject)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, _, err := f.store.Put(cut); !errors.Is(err, io.ErrUnexpectedEOF) || f.store.Size() != 0 {
		t.Errorf("got %v, and %d bytes stay", err, f.store.Size())
	}
}

func TestDamageToAChunkIsFound(t *testing.T) {
	f, content := newFixture(t), noise(1, 2*largeObject)
	f.write("big", string(content))
	settle()
	hash := f.lookup(f.take(), "big").Hash
	pack := f.store.packPath(f.store.unsynced[0].pack)
	f.close()
	ok(t, os.WriteFile(pack, noise(2, len(content)), 0o600))
	f.open()
	if _, err := f.store.Bytes(hash); err == nil {
		t.Error("other bytes were read without an error")
	}
	f.close()
	ok(t, os.Truncate(pack, 10))
	f.open()
	if f.store.Has(hash) {
		t.Error("the store has an object without its chunks")
	}
	f.take()
	f.wantContent(content)
}

func TestNoPartOfTheIndexNamesAPartialObject(t *testing.T) {
	f, content := newFixture(t), noise(1, largeObject)
	hash := f.put(content)
	f.close()
	index, err := os.ReadFile(f.store.path(indexFile))
	ok(t, err)
	for size := 0; size < len(index); size += recordSize - 7 {
		ok(t, os.WriteFile(f.store.path(indexFile), index[:size], 0o600))
		f.open()
		if f.store.Has(hash) {
			t.Fatalf("%d of the index's %d bytes name the object", size, len(index))
		}
		f.put(content)
		f.wantContent(content)
		f.close()
	}
}

func TestStoresShareChunksWhileTheyWrite(t *testing.T) {
	f, base := newFixture(t), noise(1, 2*largeObject)
	var writers sync.WaitGroup
	for i := range byte(4) {
		writers.Go(func() {
			s, err := Open(f.state)
			if err == nil {
				_, err = s.PutBytes(append(slices.Clip(base), i))
				err = errors.Join(err, s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	for i := range byte(4) {
		f.wantContent(append(slices.Clip(base), i))
	}
}

func TestPruneCountsSharedChunksOnce(t *testing.T) {
	f, base := newFixture(t), noise(1, 4<<20)
	versions := [][]byte{
		append(slices.Clip(base), 1), append(slices.Clip(base), 2), slices.Concat(base, noise(2, 2<<20)),
	}
	var groups [][]Hash
	for _, content := range slices.Backward(versions) {
		f.write("big", string(content))
		groups = slices.Insert(groups, 0, []Hash{f.take()})
	}
	kept, freed, err := f.store.Prune(within(5<<20, groups...))
	if err != nil || kept != 2 || freed < 2<<20 || f.store.Has(sha256.Sum256(versions[2])) {
		t.Fatalf("kept %d, freed %d, %v", kept, freed, err)
	}
	f.wantContent(versions[0])
	kept, _, err = f.store.Prune(func() (Retention, error) { return Retention{Always: groups[1], Groups: groups}, nil })
	if err != nil || kept != 0 || f.store.Has(sha256.Sum256(versions[0])) {
		t.Fatalf("kept %d, %v", kept, err)
	}
	f.wantContent(versions[1])
}

// putFirstFormat stores content whole, as version 1 does, and leaves that store open.
func putFirstFormat(f *fixture, content []byte) *Store {
	old, err := openDir(filepath.Join(f.state, firstFormat))
	ok(f.t, err)
	ok(f.t, errors.Join(old.putSmall(sha256.Sum256(content), content, false), old.Sync()))
	return old
}

func TestAVersion1StoreIsAdoptedAndStaysUsable(t *testing.T) {
	f, large := newFixture(t), noise(1, 2*largeObject)
	ok(t, putFirstFormat(f, large).Close())
	f.close()
	f.open()
	before := f.store.Size()
	f.write("big", string(large))
	tree := f.take()
	if grown := f.store.Size() - before; grown > 1000 {
		t.Errorf("a file that is stored whole took another %d bytes", grown)
	}

	old := putFirstFormat(f, []byte("later"))
	if _, _, err := f.store.Prune(within(0)); !errors.Is(err, ErrBusy) || !old.Has(sha256.Sum256(large)) {
		t.Errorf("beside an open version 1 store: %v", err)
	}
	f.close()
	f.open()
	ok(t, errors.Join(old.exclusively(func() error { return old.keepOnly(nil) }), old.Close()))
	f.wantContent([]byte("later"))

	ok(t, putFirstFormat(f, noise(2, largeObject)).Close())
	_, _, err := f.store.Prune(within(noLimit, []Hash{tree}))
	ok(t, err)
	f.wantContent(large)
	if old.Size() != 0 || f.store.Size() > before+1000 {
		t.Errorf("the stores hold %d and %d bytes after pruning", old.Size(), f.store.Size())
	}
}
