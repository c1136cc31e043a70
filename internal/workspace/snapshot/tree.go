package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// Hash is the SHA-256 of an object: a file's content, a link's target, or a directory's listing.
type Hash [sha256.Size]byte

// Empty is the hash of no bytes, and so of an empty file and of an empty directory. Every Store has it.
func Empty() Hash { return sha256.Sum256(nil) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// ParseHash reads what String wrote.
func ParseHash(text string) (h Hash, err error) {
	data, err := hex.DecodeString(text)
	if err != nil || len(data) != len(h) {
		return h, fmt.Errorf("%q is not a hash", text)
	}
	return Hash(data), nil
}

// Kind says what an Entry is. Sockets, FIFOs and devices are in no snapshot.
type Kind byte

// The kinds. The zero Kind is an entry that does not exist.
const (
	Absent Kind = 0
	File   Kind = 'f'
	Dir    Kind = 'd'
	Link   Kind = 'l'
)

// Entry is what is at a path. Entries are equal exactly when all that they hold is equal.
type Entry struct {
	Kind Kind
	// Mode holds the permission bits, setuid, setgid and sticky, as chmod numbers them. It is 0 for a link.
	Mode fs.FileMode
	// Size is that of a file's content or a link's target, and 0 for a directory.
	Size int64
	Hash Hash
}

// Named is an entry of a directory.
type Named struct {
	Name string
	Entry
}

func (n Named) compareName(name string) int { return strings.Compare(n.Name, name) }

// ValidName reports whether a directory can have an entry of that name.
func ValidName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// EncodeTree sorts a directory's entries by name and returns its listing: "KIND MODE SIZE HASH NAME\x00" for each.
func EncodeTree(entries []Named) []byte {
	slices.SortFunc(entries, func(a, b Named) int { return strings.Compare(a.Name, b.Name) })
	out := make([]byte, 0, 100*len(entries))
	for _, e := range entries {
		out = strconv.AppendUint(append(out, byte(e.Kind), ' '), uint64(e.Mode), 8)
		out = strconv.AppendInt(append(out, ' '), e.Size, 10)
		out = hex.AppendEncode(append(out, ' '), e.Hash[:])
		out = append(append(append(out, ' '), e.Name...), 0)
	}
	return out
}

// PutTree stores a directory's listing.
func (s *Store) PutTree(entries []Named) (Hash, error) { return s.PutBytes(EncodeTree(entries)) }

// Tree returns a directory's entries, sorted by name.
func (s *Store) Tree(hash Hash) ([]Named, error) {
	data, err := s.Bytes(hash)
	if err != nil {
		return nil, err
	}
	var entries []Named
	for len(data) > 0 {
		var line []byte
		line, data, _ = bytes.Cut(data, []byte{0})
		fields := strings.SplitN(string(line), " ", 5)
		if len(fields) < 5 || len(fields[0]) != 1 || !strings.ContainsAny(fields[0], "fdl") || !ValidName(fields[4]) {
			return nil, fmt.Errorf("the stored directory %s is damaged", hash)
		}
		mode, modeErr := strconv.ParseUint(fields[1], 8, 12)
		size, sizeErr := strconv.ParseInt(fields[2], 10, 64)
		content, hashErr := ParseHash(fields[3])
		if err := errors.Join(modeErr, sizeErr, hashErr); err != nil {
			return nil, fmt.Errorf("the stored directory %s is damaged: %w", hash, err)
		}
		entry := Entry{Kind: Kind(fields[0][0]), Mode: fs.FileMode(mode), Size: size, Hash: content}
		entries = append(entries, Named{fields[4], entry})
	}
	return entries, nil
}

// Lookup returns the entry at a slash-separated path of a tree, which may be Absent.
func (s *Store) Lookup(tree Hash, path string) (Entry, error) {
	at := Entry{Kind: Dir, Hash: tree}
	for name := range strings.SplitSeq(path, "/") {
		if at.Kind != Dir {
			return Entry{}, nil
		}
		entries, err := s.Tree(at.Hash)
		i, found := slices.BinarySearchFunc(entries, name, Named.compareName)
		if !found {
			return Entry{}, err
		}
		at = entries[i].Entry
	}
	return at, nil
}
