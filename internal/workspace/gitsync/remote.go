package gitsync

import (
	"path"
	"path/filepath"
	"strings"
)

// Remote is what a remote engine needs in place of a Dir's Mounts. The caller copies each Source to a volume.
type Remote struct {
	// Dir is the exported directory, and Objects the real objects.
	Dir, Objects Mount
}

// Remote shows the directory as the workspace's .git, since a copy has no .git file to lead elsewhere.
func (d *Dir) Remote() Remote {
	r := d.repo
	return Remote{
		Dir:     Mount{Source: d.path, Target: filepath.Join(r.root, ".git")},
		Objects: Mount{Source: filepath.Join(r.common, "objects"), Target: r.alternate, ReadOnly: true},
	}
}

// RemotePackScript is PackScript for the mounts of Remote.
func (d *Dir) RemotePackScript() string { return d.packScript(d.Remote().Dir.Target) }

// IsObject reports whether a path in an objects directory is a loose object, a pack or a pack's index. Such files never
// change.
func IsObject(name string) bool {
	dir, file := path.Split(name)
	if dir == "pack/" {
		return !strings.HasPrefix(file, ".") && (path.Ext(file) == ".pack" || path.Ext(file) == ".idx")
	}
	return len(dir) == len("00/") && strings.Trim(dir[:2]+file, "0123456789abcdef") == ""
}
