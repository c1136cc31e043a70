package containertest

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const rootAccount, rootGroup = "root:x:0:0:root:/root:/bin/sh\n", "root:x:0:\n"

func writeBusybox(tarball string) error { return writeBusyboxWith(tarball, nil) }

// writeBusyboxWith adds files by their paths, or replaces them. A path that ends in a slash is a directory's.
func writeBusyboxWith(tarball string, more map[string]string) error {
	path, err := exec.LookPath("busybox")
	if err != nil || !isStatic(path) {
		return fmt.Errorf("a static busybox (the package busybox-static) is missing: %w", errMissing)
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	applets, err := run(path, "--list")
	if err != nil {
		return err
	}

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	var errs []error
	add := func(header tar.Header, content []byte) {
		header.Size = int64(len(content))
		errs = append(errs, w.WriteHeader(&header))
		_, err := w.Write(content)
		errs = append(errs, err)
	}
	for _, dir := range []string{"bin/", "etc/", "root/", "usr/", "usr/bin/"} {
		add(tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}, nil)
	}
	add(tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}, nil)
	files := map[string]string{"etc/passwd": rootAccount, "etc/group": rootGroup}
	maps.Copy(files, more)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := tar.Header{Name: name, Mode: 0o755}
		if strings.HasPrefix(name, "etc/") {
			header.Mode = 0o644
		}
		add(header, []byte(files[name]))
	}
	add(tar.Header{Name: "bin/busybox", Mode: 0o755}, binary)
	links := []string{"usr/bin/env"}
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" && applet != "bash" {
			links = append(links, "bin/"+applet)
		}
	}
	for _, link := range links {
		add(tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: "/bin/busybox", Mode: 0o777}, nil)
	}
	if err := errors.Join(append(errs, w.Close())...); err != nil {
		return err
	}
	return os.WriteFile(tarball, archive.Bytes(), 0o644)
}

func isStatic(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
