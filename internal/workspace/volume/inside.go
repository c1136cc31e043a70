package volume

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Changes travel as a tar stream, each directory before what is in it. As in an overlay, a character device stands
// for a deletion.
const typeDeleted = tar.TypeChar

// Main is the program that the host runs in a container to write or read a copy:
//
//	write DIR              apply the changes on stdin to DIR
//	read DIR LOWER [DROP]  print the changes from LOWER to DIR, then empty DROP
func Main(args []string, stdin io.Reader, stdout io.Writer) error {
	switch {
	case len(args) == 2 && args[0] == "write":
		return write(args[1], bufio.NewReaderSize(stdin, 64<<10))
	case len(args) >= 3 && args[0] == "read":
		out := bufio.NewWriterSize(stdout, 64<<10)
		archive := tar.NewWriter(out)
		if err := errors.Join(readFolder(archive, args[1], args[2], ""), archive.Close(), out.Flush()); err != nil {
			return err
		}
		for _, dir := range args[3:] {
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				// What stays goes with the volume.
				_ = removeAll(filepath.Join(dir, entry.Name()))
			}
		}
		return nil
	}
	return errors.New("wrong arguments")
}

func write(dir string, stream io.Reader) error {
	archive, now := tar.NewReader(stream), time.Now()
	// Folders get their modes last, since some let nothing be written into them.
	modes, order := map[string]uint32{".": 0o755}, []string{"."}
	var open func(folder string) error
	open = func(folder string) error {
		if _, done := modes[folder]; done {
			return nil
		}
		var stat unix.Stat_t
		if err := errors.Join(open(path.Dir(folder)), unix.Lstat(filepath.Join(dir, folder), &stat)); err != nil {
			return err
		} else if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			return fmt.Errorf("%s is no longer a directory", folder)
		}
		modes[folder], order = permissions(&stat), append(order, folder)
		return unix.Chmod(filepath.Join(dir, folder), modes[folder]|0o700)
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		target := filepath.Join(dir, header.Name)
		if err := open(path.Dir(header.Name)); err != nil && header.Typeflag == typeDeleted {
			// Its directory has gone already.
			continue
		} else if err != nil {
			return err
		}
		if err := writeEntry(target, header, archive, now); err != nil {
			return err
		}
		if delete(modes, header.Name); header.Typeflag == tar.TypeDir {
			modes[header.Name], order = uint32(header.Mode), append(order, header.Name)
		}
	}
	for _, folder := range slices.Backward(order[1:]) {
		if mode, stillFolder := modes[folder]; stillFolder {
			if err := unix.Chmod(filepath.Join(dir, folder), mode); err != nil {
				return err
			}
			delete(modes, folder)
		}
	}
	return nil
}

// writeEntry gives every file of a stream the same time, so that no build tool takes one for newer than another.
func writeEntry(target string, header *tar.Header, content io.Reader, now time.Time) error {
	if info, err := os.Lstat(target); err == nil && info.IsDir() && header.Typeflag == tar.TypeDir {
		return unix.Chmod(target, 0o700)
	} else if err == nil {
		if err := removeAll(target); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return os.Mkdir(target, 0o700)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, target)
	case tar.TypeReg:
		fd, err := unix.Open(target, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		file := os.NewFile(uintptr(fd), target)
		_, err = io.CopyN(file, content, header.Size)
		return errors.Join(err, unix.Fchmod(fd, uint32(header.Mode)), file.Close(), os.Chtimes(target, now, now))
	}
	return nil
}

// removeAll also removes what its owner has made unwritable.
func removeAll(target string) error {
	if os.RemoveAll(target) == nil {
		return nil
	}
	_ = filepath.WalkDir(target, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(target)
}
