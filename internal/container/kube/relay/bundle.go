package relay

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Bundle returns what a worker needs to run a Linux build of nestbox as the relay, as a compressed tar archive of the
// directory bin.
func Bundle(program string) ([]byte, error) {
	files, loader, err := librariesOf(program)
	if err != nil {
		return nil, err
	}
	files[path.Base(Program)] = program
	launch := Program
	if loader != "" {
		launch = fmt.Sprintf("bin/%s --library-path bin %s", loader, Program)
	}
	var bundle bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&bundle, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	add := func(name string, data []byte) error {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))})
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	}
	for name, source := range files {
		data, err := os.ReadFile(source)
		if err == nil {
			err = add(name, data)
		}
		if err != nil {
			return nil, err
		}
	}
	err = add(path.Base(Launcher), fmt.Appendf(nil, "exec %s %s \"$@\"\n", launch, Mode))
	err = errors.Join(err, add(path.Base(Hosts), []byte(protocol.Hosts)), archive.Close(), zipped.Close())
	return bundle.Bytes(), err
}

// librariesOf returns the shared libraries that must travel with a program, by name, and the name of their loader. A
// plain `go build` links to this machine's C library, and the official worker image has another. Such a program is
// this one, or was built beside it, so its libraries are those that this process has loaded.
func librariesOf(program string) (files map[string]string, loader string, err error) {
	files = map[string]string{}
	binary, err := elf.Open(program)
	if err != nil {
		return nil, "", err
	}
	defer binary.Close()
	if binary.Section(".interp") == nil {
		return files, "", nil
	}
	mapped, err := os.ReadFile("/proc/self/maps")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, "", err
	}
	for line := range strings.Lines(string(mapped)) {
		_, file, _ := strings.Cut(strings.TrimSpace(line), " /")
		if name := libraryName("/"+file, binary.Machine); name != "" {
			files[name] = "/" + file
			if strings.HasPrefix(name, "ld-") || strings.HasPrefix(name, "libc.musl-") {
				loader = name
			}
		}
	}
	return files, loader, nil
}

// libraryName returns the name by which programs ask for a library, or "" if the file is none for that machine.
func libraryName(file string, machine elf.Machine) string {
	library, err := elf.Open(file)
	if err != nil {
		return ""
	}
	defer library.Close()
	if names, _ := library.DynString(elf.DT_SONAME); len(names) > 0 && library.Machine == machine {
		return path.Base(names[0])
	}
	return ""
}
