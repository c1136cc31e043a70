package mounts

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/mask"
)

// Masked adds to a view's mounts a cover for each mask, wherever they show its file. Masks get no pins, so
// commands can rename their directories; the sandbox checks that each lies on its file.
func Masked(mounts []container.Mount, masks []mask.Mask) ([]container.Mount, error) {
	// The caller may mask the same mounts again while a container starts with these.
	mounts, sources := slices.Clip(mounts), map[string]string{}
	for _, m := range masks {
		cover := container.Mount{Kind: container.Memory, ReadOnly: true, Masks: container.Inodes{File: m.Inode, Dir: m.Parent}}
		if !m.IsDir {
			if sources[m.Content] == "" {
				source, err := appdir.SupportFile(fmt.Sprintf("mask-%.8x", sha256.Sum256([]byte(m.Content))), m.Content)
				if err != nil {
					return nil, err
				}
				sources[m.Content] = source
			}
			cover.Kind, cover.Source = container.Bind, sources[m.Content]
		}
		for _, cover.Target = range targetsOf(mounts, m.Path) {
			mounts = append(mounts, cover)
		}
	}
	return mounts, nil
}
