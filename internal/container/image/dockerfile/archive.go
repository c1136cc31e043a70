package dockerfile

import (
	"archive/tar"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

// Name returns the Dockerfile's path in the context's archive.
func (b Build) Name() string {
	if name, inside := strings.CutPrefix(b.Path, b.Context+"/"); inside {
		return name
	}
	return ".nestbox-build/Dockerfile"
}

// WriteTar writes the context without its secrets, then further files and the Dockerfile's Text. It fails if a file is
// not what it was when it was listed.
func (c *Context) WriteTar(out io.Writer, b Build, further map[string]string) error {
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	w := tar.NewWriter(out)
	for _, file := range c.files {
		if file.secret || file.name == b.Name() {
			continue
		}
		header, err := tar.FileInfoHeader(file.info, file.content)
		if err != nil {
			return err
		}
		header.Name, header.Uid, header.Gid, header.Uname, header.Gname = file.name, 0, 0, "", ""
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if content, err := read(root, file, w); err != nil || content != file.content {
			return fmt.Errorf("%s changed while it was read; try again", file.name)
		}
	}
	// The Dockerfile comes last, so an archive that breaks off builds nothing.
	for _, name := range slices.Sorted(maps.Keys(further)) {
		if err := writeFile(w, name, further[name]); err != nil {
			return err
		}
	}
	if err := writeFile(w, b.Name(), b.Text); err != nil {
		return err
	}
	return w.Close()
}

func writeFile(w *tar.Writer, name, text string) error {
	header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}
	if strings.HasPrefix(text, "#!") {
		header.Mode = 0o755
	}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.WriteString(w, text)
	return err
}
