package safefs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// sample returns a directory with a file of each type, and a descriptor for it. Its links stay inside it.
func sample(t *testing.T) (dir string, fd int) {
	dir = t.TempDir()
	must(t,
		os.Mkdir(dir+"/sub", 0o755),
		os.WriteFile(dir+"/sub/file", []byte("inner"), 0o644),
		os.WriteFile(dir+"/file", []byte("12345"), 0o644),
		os.Symlink("file", dir+"/to-file"),
		os.Symlink("sub", dir+"/to-sub"),
		unix.Mkfifo(dir+"/fifo", 0o600),
	)
	fd, err := OpenDirAt(unix.AT_FDCWD, dir)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Close(fd)) })
	return dir, fd
}

func TestEachFunctionAcceptsOnlyItsOwnTypeOfFile(t *testing.T) {
	_, dir := sample(t)
	readers := map[string]func(name string) (string, error){
		"12345": func(name string) (string, error) {
			fd, st, err := OpenFileAt(dir, name)
			if err != nil {
				return "", err
			}
			defer unix.Close(fd)
			data, err := ReadUpTo(fd, st.Size+1)
			return string(data), err
		},
		"[file]": func(name string) (string, error) {
			names, err := NamesAt(dir, name)
			if len(names) != 1 {
				return "", err
			}
			return "[" + names[0] + "]", err
		},
		"file": func(name string) (string, error) {
			target, err := ReadlinkAt(dir, name)
			return string(target), err
		},
	}
	wanted := map[string]string{"file": "12345", "sub": "[file]", "to-file": "file", "fifo": "", "missing": ""}
	for name, want := range wanted {
		for result, read := range readers {
			got, err := read(name)
			if result == want && (got != want || err != nil) || result != want && !Vanished(err) {
				t.Errorf("%s, read by the reader of %q: got %q, %v", name, result, got, err)
			}
		}
	}
	if names, err := NamesAt(dir, "to-sub"); !Vanished(err) {
		t.Errorf("listed %q through a link: %v", names, err)
	}
}

func TestReadBelow(t *testing.T) {
	dir, _ := sample(t)
	if data, st, err := ReadBelow(dir, "sub/file", 5); string(data) != "inner" || st.Size != 5 || err != nil {
		t.Errorf("got %q, %+v, %v", data, st, err)
	}
	if _, _, err := ReadBelow(dir, "sub/missing", 5); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	for _, c := range []struct {
		dir, name string
		limit     int64
	}{
		{dir, "file", 4}, {dir, "to-file", 5}, {dir, "to-sub/file", 5}, {dir + "/to-sub", "file", 5},
		{dir + "/sub", "../file", 5}, {dir, "fifo", 5}, {dir, "fifo/file", 5}, {dir, "sub", 1 << 20},
	} {
		if data, _, err := ReadBelow(c.dir, c.name, c.limit); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%+v: got %q, %v", c, data, err)
		}
	}
}

func TestStatBelowAndListBelow(t *testing.T) {
	dir, _ := sample(t)
	if st, err := StatBelow(dir, "to-sub"); err != nil || st.IsDir() || st.IsRegular() {
		t.Errorf("a link: got %+v, %v", st, err)
	}
	for _, name := range []string{"to-sub/file", "..", "../" + t.Name()} {
		if st, err := StatBelow(dir, name); err == nil || st != (Stamp{}) {
			t.Errorf("%s: got %+v, %v", name, st, err)
		}
	}
	want, err := StatBelow(dir, "sub/file")
	must(t, err)
	if got, err := ListBelow(dir, "sub", 9); err != nil || !maps.Equal(got, map[string]Stamp{"sub/file": want}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := ListBelow(dir, ".", 2); err != nil || len(got) != 2 {
		t.Errorf("with a limit of 2: got %q, %v", slices.Sorted(maps.Keys(got)), err)
	}
	if got, err := ListBelow(dir, "to-sub", 9); err == nil {
		t.Errorf("listed %+v through a link", got)
	}
}

func TestContentChangesOnlyWithAWrite(t *testing.T) {
	dir, _ := sample(t)
	before, err := Lstat(dir + "/file")
	must(t, err, os.Rename(dir+"/file", dir+"/moved"), os.Chmod(dir+"/moved", 0o600))
	moved, err := Lstat(dir + "/moved")
	must(t, err, os.WriteFile(dir+"/moved", []byte("longer"), 0o600))
	written, err := Lstat(dir + "/moved")
	must(t, err)
	if moved == before || moved.Content() != before.Content() || written.Content() == before.Content() {
		t.Errorf("before: %+v\nmoved: %+v\nwritten: %+v", before, moved, written)
	}
}

func TestOnlyAFileFromBeforeTheTickIsSettled(t *testing.T) {
	now := time.Unix(100, 5e8)
	for age, want := range map[time.Duration]bool{
		-time.Hour: false, 10 * time.Millisecond: false, 30 * time.Millisecond: true,
		1500 * time.Millisecond: false, 2500 * time.Millisecond: true, // whole seconds
	} {
		if got := (Stamp{Ctime: now.Add(-age).UnixNano()}).SettledAt(now); got != want {
			t.Errorf("at an age of %v: %v", age, got)
		}
	}
}

func TestRemoveAllRemovesLockedDirectoriesAndFollowsNoLink(t *testing.T) {
	dir, _ := sample(t)
	outside, _ := sample(t)
	must(t, os.Symlink(outside+"/sub", dir+"/out"), os.Chmod(dir+"/sub", 0), os.Chmod(dir, 0o500))
	before, err := Lstat(outside + "/sub")
	must(t, err, RemoveAll(dir))
	if _, err := Lstat(dir); !Vanished(err) {
		t.Errorf("the directory is still there: %v", err)
	}
	if after, err := Lstat(outside + "/sub"); err != nil || after != before {
		t.Errorf("a link's target changed from %+v to %+v, %v", before, after, err)
	}
}
