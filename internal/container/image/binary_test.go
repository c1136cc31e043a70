package image

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// program writes as much of an ELF file as Find reads, and returns its path.
func program(t *testing.T, path string, machine elf.Machine, dynamic bool) string {
	t.Helper()
	const names, headerSize, sectionSize = "\x00.interp\x00", 64, 64
	sections := []elf.Section64{{}, {Type: uint32(elf.SHT_STRTAB), Off: headerSize, Size: uint64(len(names))}}
	if dynamic {
		sections = append(sections, elf.Section64{Name: 1, Type: uint32(elf.SHT_PROGBITS)})
	}
	header := elf.Header64{
		Ident:   [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Machine: uint16(machine), Version: 1,
		Shoff: headerSize + uint64(len(names)), Shentsize: sectionSize, Shnum: uint16(len(sections)), Shstrndx: 1,
	}
	var file bytes.Buffer
	err := binary.Write(&file, binary.LittleEndian, header)
	file.WriteString(names)
	err = errors.Join(err, binary.Write(&file, binary.LittleEndian, sections))
	if err := errors.Join(err, os.WriteFile(path, file.Bytes(), 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Remove(path) })
	return path
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNamedGuest(t *testing.T) {
	dir := t.TempDir()
	arm := program(t, dir+"/arm", elf.EM_AARCH64, false)
	if err := os.WriteFile(dir+"/script", []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if got, err := Find(arm, "aarch64", false); err != nil || got.Path != arm {
		t.Errorf("got %+v, %v", got, err)
	}
	for path, problem := range map[string]string{
		arm: "not built for amd64", dir + "/script": "not a Linux program", dir + "/no": "no such file",
	} {
		_, err := Find(path, "x86_64", false)
		if err == nil || !strings.Contains(err.Error(), problem) ||
			!strings.Contains(err.Error(), "GOOS=linux GOARCH=amd64 go build") {
			t.Errorf("%s: got %v, want %q and a remedy", path, err, problem)
		}
	}
}

func TestSearchOfALibrarysUser(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	want := func(hostLibraries bool, path string) Binary {
		t.Helper()
		got, err := Find("", "s390x", hostLibraries)
		if got.Path != path || (err == nil) != (path != "") {
			t.Errorf("got %q, %v; want %q", got.Path, err, path)
		}
		return got
	}
	want(false, "")
	beside := program(t, filepath.Join(filepath.Dir(self(t)), "nestbox-linux-s390x"), elf.EM_S390, true)
	dynamic := want(false, beside)
	installed := program(t, bin+"/nestbox", elf.EM_S390, false)
	static := want(false, installed)
	want(true, beside)

	if static.ID == dynamic.ID {
		t.Error("two binaries have one id")
	}
	failure := errors.New("exec /.nestbox/nestbox: no such file or directory")
	if got := dynamic.Explain(failure); !errors.Is(got, failure) || !strings.Contains(got.Error(), "CGO_ENABLED=0") {
		t.Errorf("a dynamic binary's failure is explained as %q", got)
	}
	if got := static.Explain(failure); got.Error() != failure.Error() {
		t.Errorf("a static binary's failure is explained as %q", got)
	}
}

func TestNestboxOfAnotherArchitectureUsesTheBuildBesideIt(t *testing.T) {
	SelfIsGuest = true
	defer func() { SelfIsGuest = false }()
	// The one on the PATH may be of another version.
	t.Setenv("PATH", filepath.Dir(program(t, t.TempDir()+"/nestbox", elf.EM_S390, false)))
	if got, err := Find("", "s390x", true); err == nil || !strings.Contains(err.Error(), "GOARCH=s390x go build") {
		t.Errorf("got %+v, %v", got, err)
	}
	beside := program(t, filepath.Join(filepath.Dir(self(t)), "nestbox-linux-s390x"), elf.EM_S390, false)
	if got, err := Find("", "s390x", true); err != nil || got.Path != beside {
		t.Errorf("got %+v, %v", got, err)
	}
}
