package gitsync

import (
	"path"
	"path/filepath"
	"strings"
)

// Remote is what an engine that cannot see the host needs in place of a Dir's Mounts.
type Remote struct {
	// Dir is the lent directory, and Objects the real objects.
	Dir, Objects Mount
}

// Remote shows the directory as the workspace's .git, since a copy has no .git file to lead elsewhere.
func (f *Dir) Remote() Remote {
	r := f.repo
	return Remote{
		Dir:     Mount{Source: f.dir, Target: filepath.Join(r.root, ".git")},
		Objects: Mount{Source: filepath.Join(r.common, "objects"), Target: r.borrowed, ReadOnly: true},
	}
}

// RemotePackScript is PackScript for the mounts of Remote.
func (f *Dir) RemotePackScript() string { return f.packScript(f.Remote().Dir.Target) }

// IsObject reports whether a path in an objects directory is a loose object, a pack or a pack's index. Those never change.
func IsObject(name string) bool {
	dir, file := path.Split(name)
	if dir == "pack/" {
		return !strings.HasPrefix(file, ".") && (path.Ext(file) == ".pack" || path.Ext(file) == ".idx")
	}
	return len(dir) == len("00/") && strings.Trim(dir[:2]+file, "0123456789abcdef") == ""
}
