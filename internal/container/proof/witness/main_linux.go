package witness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// meterWait is many times what the guest needs to notice a write.
const meterWait = 5 * time.Second

// Main does what args name, of which there is at least one.
func Main(args []string, out io.Writer) error {
	// A usage error makes it 0, which tries nothing.
	amount, _ := strconv.Atoi(args[len(args)-1])
	switch args[0] {
	case Look:
		return printAs(out, func() (Report, error) { return look(args[1:]) })
	case Follow:
		return printAs(out, follow)
	case Wait:
		time.Sleep(30 * time.Second)
		return nil
	case Allocate:
		return allocate(amount)
	case Spawn:
		spawn(amount)
		return nil
	case Write:
		err := os.WriteFile(filepath.Join(protocol.CopyDir, "filler"), make([]byte, amount), 0o600)
		time.Sleep(meterWait)
		return err
	case MakeLayer:
		return makeDirs(protocol.LayerDir, "lower/remade/old", "lower/renamed", Slot+"/upper", Slot+"/work")
	case Change:
		return printAs(out, change)
	}
	return fmt.Errorf("there is no proof %q", args[0])
}

func printAs[T Report | Remains | Renames](out io.Writer, find func() (T, error)) error {
	found, err := find()
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(found)
}

func allocate(size int) error {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return err
}

// spawn does not return if a thread is refused: the Go runtime then ends the program.
func spawn(threads int) {
	var started sync.WaitGroup
	started.Add(threads)
	for range threads {
		go func() {
			runtime.LockOSThread()
			started.Done()
			select {}
		}()
	}
	started.Wait()
}

func makeDirs(root string, dirs ...string) error {
	for _, dir := range dirs {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// change needs the overlay to store marks, which one that is mounted with the wrong options cannot.
func change() (Renames, error) {
	remade := filepath.Join(protocol.CopyDir, "remade")
	if err := errors.Join(os.RemoveAll(remade), os.Mkdir(remade, 0o755)); err != nil {
		return Renames{}, err
	}
	if _, err := os.Stat(filepath.Join(remade, "old")); !errors.Is(err, fs.ErrNotExist) {
		return Renames{}, errors.New("a removed directory has come back")
	}
	err := os.Rename(filepath.Join(protocol.CopyDir, "renamed"), filepath.Join(protocol.CopyDir, "new"))
	if errors.Is(err, unix.EXDEV) {
		return Renames{}, nil
	}
	return Renames{Directories: true}, err
}
