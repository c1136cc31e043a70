package mounts

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Copied is one of the user's mounts, for an engine that gets a copy of it.
type Copied struct {
	// Source is on the host, and Volume names the Scratch volume that stands for it.
	Source, Volume string
	// File is set if Source is no directory. It is the name of the file in the volume.
	File string
	// Covered are paths in Source that commands never see, since they are hidden or have another mount on them.
	Covered []string
}

// CheckRemote refuses those of the user's mounts that a remote engine cannot provide. why says why it counts as remote.
func (l *Layout) CheckRemote(why string) error {
	for _, m := range l.Extra() {
		if !m.ReadOnly {
			return fmt.Errorf("--mount %s: the engine does not see this machine's files (%s), so it gets a copy, and "+
				"what commands write there would be lost; leave out :rw, and have them write in the workspace",
				m.Source, why)
		}
	}
	return nil
}

// WithCopiedMounts returns the layout for an engine that sees none of the host's files, with volumes in the place of
// the user's mounts. The caller fills those.
func (l *Layout) WithCopiedMounts() (*Layout, []Copied) {
	copied := *l
	copied.copied = map[string]container.Mount{}
	var list []Copied
	for i, m := range l.Extra() {
		c := Copied{Source: m.Source, Volume: "mount-" + strconv.Itoa(i)}
		if info, err := os.Stat(m.Source); err == nil && !info.IsDir() {
			c.File = "file"
		}
		// The workspace's history goes to an engine only where it is known to hold no masked file.
		c.Covered = slices.Concat(l.HiddenDirs(), l.workspace.Git)
		for _, other := range l.binds {
			c.Covered = append(c.Covered, rebase(other.Target, m.Target, m.Source))
		}
		c.Covered = slices.DeleteFunc(c.Covered, func(path string) bool {
			return path == "" || path == m.Source || !locate.Within(path, m.Source)
		})
		list = append(list, c)
		copied.copied[m.Target] = container.Mount{
			Kind: container.Scratch, Source: c.Volume, Target: m.Target, ReadOnly: true, File: c.File,
		}
	}
	return &copied, list
}
