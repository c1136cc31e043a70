package shareddata

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestOnlyAnAbsentDirectorySkips(t *testing.T) {
	for _, tt := range []struct {
		name, file string
		want       string
		wantErr    error
	}{
		{name: "no shared directory", file: "other/data/wire/reply", wantErr: errAbsent},
		{name: "no data directory", file: "shared/notes", wantErr: fs.ErrNotExist},
		{name: "no such file", file: "shared/data/wire/other", wantErr: fs.ErrNotExist},
		{name: "present", file: "shared/data/wire/reply", want: "content"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			top := t.TempDir()
			files := fstest.MapFS{"module/go.mod": {}, "module/a/b/b.go": {}, tt.file: {Data: []byte("content")}}
			if err := os.CopyFS(top, files); err != nil {
				t.Fatal(err)
			}
			for _, dir := range []string{"module", "module/a/b"} {
				got, err := read(filepath.Join(top, dir), "wire/reply")
				if string(got) != tt.want || !errors.Is(err, tt.wantErr) {
					t.Errorf("from %s: got %q, %v; want %q, %v", dir, got, err, tt.want, tt.wantErr)
				}
			}
		})
	}
}
