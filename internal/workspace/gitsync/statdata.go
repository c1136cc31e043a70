package gitsync

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// withStatData returns an index that git has just written, with the stat data of the files that are newer than it.
// Without that, `git merge --abort` takes those files for modified, and refuses. The host's git cannot collect it,
// since it would read the files through the user's filters.
//
// This does not claim that the files are unchanged: git compares the content of every file that is no older than the
// index. The layout is that of gitformat-index(5).
func (r *Repo) withStatData(index content) content {
	const header, statData, special = 12, 40, 0xf000
	hashSize := r.config.idLength / 2
	if len(index.data) < header+hashSize || index.modified.Unix() <= 0 {
		return index
	}
	data := bytes.Clone(index.data[:len(index.data)-hashSize])
	compressed, rest := binary.BigEndian.Uint32(data[4:]) == 4, data[header:]
	var name []byte
	for range binary.BigEndian.Uint32(data[8:]) {
		at := statData + hashSize + 2
		if len(rest) < at+2 {
			return index
		}
		flags := binary.BigEndian.Uint16(rest[at-2:])
		if flags&0x4000 != 0 {
			at += 2
		}
		dropped := len(name)
		if compressed {
			var size int
			dropped, size = offsetVarint(rest[at:])
			at += size
		}
		length := bytes.IndexByte(rest[at:], 0)
		if length < 0 || dropped < 0 || dropped > len(name) {
			return index
		}
		name = append(name[:len(name)-dropped], rest[at:at+length]...)
		// Conflicts, and entries that git is told not to look at, stay as they are.
		if flags&special == 0 {
			putStatData(rest, filepath.Join(r.root, string(name)), index.modified)
		}
		end := at + length + 1
		if !compressed {
			end = (end + 7) &^ 7
		}
		rest = rest[min(end, len(rest)):]
	}
	hash := sha1.New()
	if hashSize == sha256.Size {
		hash = sha256.New()
	}
	hash.Write(data)
	return content{data: hash.Sum(data), modified: index.modified}
}

// offsetVarint reads a number as git writes it in an index of version 4, and also returns its size.
func offsetVarint(data []byte) (value, size int) {
	for i, b := range data {
		value = value<<7 | int(b&0x7f)
		if b < 0x80 {
			return value, i + 1
		}
		value++
	}
	return -1, 0
}

// putStatData fills in an entry if its file was modified after since.
func putStatData(entry []byte, path string, since time.Time) {
	const mode = 6
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return
	}
	// Git keeps 32 bits of a time.
	seconds, nanoseconds := st.Mtim.Unix()
	if !time.Unix(int64(uint32(seconds)), nanoseconds).After(since) {
		return
	}
	for i, field := range []uint32{
		uint32(st.Ctim.Sec), uint32(st.Ctim.Nsec), uint32(st.Mtim.Sec), uint32(st.Mtim.Nsec), uint32(st.Dev),
		uint32(st.Ino), mode: 0, st.Uid, st.Gid, uint32(st.Size),
	} {
		if i != mode {
			binary.BigEndian.PutUint32(entry[4*i:], field)
		}
	}
}
