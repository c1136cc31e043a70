package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Store {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	s, err := Open(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// layer returns content that does not compress, and does not fill its last block.
func layer(seed byte) string {
	data := make([]byte, minLayer+100)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// tarOf returns an archive in which a content that starts with -> stands for a link.
func tarOf(t *testing.T, files map[string]string) *bytes.Buffer {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if target, isLink := strings.CutPrefix(files[name], "->"); isLink {
			must(t, w.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))}))
		_, err := io.WriteString(w, files[name])
		must(t, err)
	}
	must(t, w.Close())
	return &out
}

func filesOf(t *testing.T, a *Archive, more io.Reader) map[string]string {
	var out bytes.Buffer
	must(t, a.Write(&out, more))
	stream, err := gzip.NewReader(&out)
	must(t, err)
	r, files := tar.NewReader(stream), map[string]string{}
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		content, err := io.ReadAll(r)
		must(t, err)
		files[header.Name] = string(content)
		if header.Typeflag == tar.TypeSymlink {
			files[header.Name] = "->" + header.Linkname
		}
	}
}

func size(s *Store) (total int64) {
	for _, file := range s.list() {
		total += file.Size()
	}
	return total
}

func TestImagesShareTheirLayers(t *testing.T) {
	s := open(t)
	base := map[string]string{"a/layer.tar": layer(1), "b/layer.tar": "->../a/layer.tar", "empty": "", "manifest": "1"}
	top := map[string]string{"c/layer.tar": layer(1), "d/layer.tar": layer(2), "manifest": "2"}
	must(t, s.Put(tarOf(t, base), "base", "alias"))
	must(t, s.Put(tarOf(t, top), "top"))
	if !maps.Equal(filesOf(t, s.Get("alias"), nil), base) || !maps.Equal(filesOf(t, s.Get("top"), nil), top) {
		t.Error("an archive has come back changed")
	}
	if size(s) > 5*minLayer/2 {
		t.Errorf("two layers take %d bytes", size(s))
	}
	rest := s.Get("top").Without(func(hash string) bool { return slices.Contains(s.Get("base").Layers(), hash) })
	got := filesOf(t, rest, tarOf(t, map[string]string{"more": "3"}))
	if !maps.Equal(got, map[string]string{"d/layer.tar": layer(2), "manifest": "2", "more": "3"}) {
		t.Errorf("without the base's layers it has %v", slices.Sorted(maps.Keys(got)))
	}
}

func TestABadArchiveCountsAsMissing(t *testing.T) {
	s := open(t)
	whole := tarOf(t, map[string]string{"a": layer(1)}).Bytes()
	var huge bytes.Buffer
	must(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: maxBytes + 1}))
	for name, data := range map[string][]byte{"cut": whole[:5000], "empty": nil, "huge": huge.Bytes()} {
		if err := s.Put(bytes.NewReader(data), name); err == nil || s.Get(name) != nil || size(s) > 0 {
			t.Errorf("the %s archive has given %v, and left %d bytes", name, err, size(s))
		}
	}
	must(t, s.Put(bytes.NewReader(whole), "key"))
	a := s.Get("key")
	if a.Repair() {
		t.Fatal("a sound archive was taken for damaged")
	}
	must(t, os.Truncate(s.piecePath(a.Layers()[0]), 100))
	if !a.Repair() || s.Get("key") != nil {
		t.Error("a damaged archive is still there")
	}
	must(t, os.WriteFile(s.keyPath("key")+indexSuffix, []byte(`{"v":2}`), 0o600))
	if s.Get("key") != nil {
		t.Error("an archive of another version was used")
	}
}

func TestOneOfManyCreatesAnArchive(t *testing.T) {
	s := open(t)
	var made, found atomic.Int64
	var all sync.WaitGroup
	for range 8 {
		stream := tarOf(t, map[string]string{"a": "a"})
		all.Go(func() {
			a, err := s.Once(t.Context(), "key", func() error {
				made.Add(1)
				return s.Put(stream, "key")
			})
			if err == nil && a != nil {
				found.Add(1)
			}
		})
	}
	all.Wait()
	if made.Load() != 1 || found.Load() != 7 {
		t.Errorf("%d have made it, and %d have found it", made.Load(), found.Load())
	}
}

func TestWhatWasUsedLastStays(t *testing.T) {
	s := open(t)
	for i, age := range []time.Duration{0, time.Hour, 2 * time.Hour, maxIdle + time.Hour} {
		key := string(rune('a' + i))
		must(t, s.Put(tarOf(t, map[string]string{"base": layer(9), "own": layer(byte(i))}), key))
		must(t, os.Chtimes(s.keyPath(key)+indexSuffix, time.Time{}, time.Now().Add(-age)))
	}
	kept := func() (keys string) {
		for _, key := range []string{"a", "b", "c", "d"} {
			if s.readIndex(s.keyPath(key)+indexSuffix) != nil {
				keys += key
			}
		}
		return keys
	}
	if freed, err := Clean(); freed > 0 || err != nil || kept() != "abcd" {
		t.Errorf("during a run, Clean has freed %d bytes (%v)", freed, err)
	}
	s.prune(maxBytes)
	if kept() != "abc" {
		t.Errorf("by their age, %s are kept", kept())
	}
	s.prune(7 * minLayer / 2)
	if kept() != "ab" || size(s) > 7*minLayer/2 {
		t.Errorf("by their size, %s are kept in %d bytes", kept(), size(s))
	}
	must(t, s.Close())
	if freed, err := Clean(); freed < 3*minLayer || err != nil || size(s) > 0 {
		t.Errorf("Clean has freed %d bytes (%v)", freed, err)
	}
}
