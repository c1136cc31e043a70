package snapshot

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

// inventoryName is the one file in an inventory's tree. It holds "INODE SIZE PATH\x00" for each file.
const inventoryName = "inventory-v1"

// Uncovered is a file that Fit has left out. Its content is not stored, but an inventory can tell what became of it.
type Uncovered struct {
	Path  string
	Inode uint64
	Size  int64
}

// PutInventory stores a list of the files that were left out, as a tree.
func (s *Store) PutInventory(leftOut []LeftOut) (Hash, error) {
	var list bytes.Buffer
	for _, left := range leftOut {
		for _, file := range left.Files {
			fmt.Fprintf(&list, "%d %d %s\x00", file.Inode, file.Size, file.Path)
		}
	}
	hash, size, err := s.Put(&list)
	if err != nil {
		return hash, err
	}
	return s.PutTree([]Named{{inventoryName, Entry{Kind: File, Mode: 0o644, Size: size, Hash: hash}}})
}

// Inventory reads what PutInventory stored.
func (s *Store) Inventory(tree Hash) ([]Uncovered, error) {
	entry, err := s.Lookup(tree, inventoryName)
	if err != nil {
		return nil, err
	}
	list, err := s.Bytes(entry.Hash)
	if err != nil {
		return nil, err
	}
	var files []Uncovered
	for record := range strings.FieldsFuncSeq(string(list), func(r rune) bool { return r == 0 }) {
		inode, rest, _ := strings.Cut(record, " ")
		size, path, _ := strings.Cut(rest, " ")
		file := Uncovered{Path: path}
		// The store has checked the list against its hash.
		file.Inode, _ = strconv.ParseUint(inode, 10, 64)
		file.Size, _ = strconv.ParseInt(size, 10, 64)
		files = append(files, file)
	}
	return files, nil
}
