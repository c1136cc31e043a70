package image

import (
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// SelfIsGuest is set at the start of a program that can act as the guest.
var SelfIsGuest bool

// Binary is a Linux build of nestbox.
type Binary struct {
	Path string
	// ID changes with the binary's content.
	ID string
	// dynamic binaries need a C library like the one that they were linked against.
	dynamic bool
	remedy  string
}

// Find returns the binary at path or, if path is empty, the best of this program, a Linux build beside it, and
// the nestbox on the PATH. machine is the engine's architecture as uname names it. hostLibraries says that the
// image has this machine's libraries.
func Find(path, machine string, hostLibraries bool) (Binary, error) {
	arch := GoArch(machine)
	name := "nestbox-linux-" + arch
	self, _ := os.Executable()
	if resolved, err := filepath.EvalSymlinks(self); err == nil {
		self = resolved
	}
	beside := filepath.Join(filepath.Dir(self), name)
	remedy := fmt.Sprintf("in nestbox's source directory, run: CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o '%s' .",
		arch, beside)
	if strings.Contains(self, "go-build") {
		// `go run` leaves no place beside the program.
		remedy = fmt.Sprintf("in nestbox's source directory, run: CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %s . "+
			"and add --guest %[2]s", arch, name)
	}
	if path != "" {
		binary, err := open(path, arch, remedy)
		if err != nil {
			return binary, fmt.Errorf("%s cannot serve as the guest: %w; %s", path, err, remedy)
		}
		return binary, nil
	}

	candidates := []string{self, beside}
	if !SelfIsGuest {
		// Another program uses the sandbox as a library.
		installed, _ := exec.LookPath("nestbox")
		candidates = []string{beside, installed}
	}
	var fallback Binary
	for _, candidate := range candidates {
		binary, err := open(candidate, arch, remedy)
		if err == nil && (!binary.dynamic || hostLibraries) {
			return binary, nil
		} else if err == nil && fallback.Path == "" {
			fallback = binary
		}
	}
	if fallback.Path == "" {
		return fallback, fmt.Errorf("containers need a linux/%s build of nestbox, "+
			"and this %s/%s program has none beside it; %s",
			arch, runtime.GOOS, runtime.GOARCH, remedy)
	}
	return fallback, nil
}

// Static reports a binary that runs no code of the image that it is in.
func (b Binary) Static() bool { return !b.dynamic }

// Explain adds a remedy to the error of a container that could not load the binary.
func (b Binary) Explain(err error) error {
	text := err.Error()
	for _, sign := range []string{"no such file or directory", "GLIBC_", "shared librar", "Error relocating"} {
		if b.dynamic && strings.Contains(text, sign) && !strings.Contains(text, "mount") {
			return fmt.Errorf("%w\nThis nestbox is linked dynamically and the image lacks its C library; %s",
				err, b.remedy)
		}
	}
	if strings.Contains(text, "exec format error") {
		return fmt.Errorf("%w\nThe guest is built for another processor than the engine's; %s", err, b.remedy)
	}
	return err
}

func open(path, arch, remedy string) (Binary, error) {
	file, err := os.Open(path)
	if err != nil {
		return Binary{}, err
	}
	defer file.Close()
	program, err := elf.NewFile(file)
	if err != nil {
		return Binary{}, errors.New("it is not a Linux program")
	}
	if want, known := elfMachines[arch]; known && program.Machine != want {
		return Binary{}, fmt.Errorf("it is not built for %s", arch)
	}
	// Go's build id covers the content, and is quicker to read than the file is to hash.
	var content io.Reader = file
	if note := program.Section(".note.go.buildid"); note != nil && note.Size > 64 {
		content = note.Open()
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return Binary{}, err
	}
	return Binary{
		Path: path, ID: fmt.Sprintf("%x", hash.Sum(nil)),
		dynamic: program.Section(".interp") != nil, remedy: remedy,
	}, nil
}

var elfMachines = map[string]elf.Machine{
	"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "arm": elf.EM_ARM, "riscv64": elf.EM_RISCV,
	"ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390,
}

// GoArch turns an architecture as uname names it into the name that Go and images use.
func GoArch(machine string) string {
	switch machine {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	case "armv7l":
		return "arm"
	}
	return machine
}
