package mounts

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/mask"
)

// Masked returns a layout's mounts with a mask mount for each mask, wherever they show its file. Masks get no pins, so
// commands can rename their directories. The container's guest checks that each mask lies on the right file.
func Masked(mounts []container.Mount, masks []mask.Mask) ([]container.Mount, error) {
	// The caller may mask the same mounts again while a container starts with these.
	mounts, sources := slices.Clip(mounts), map[string]string{}
	for _, m := range masks {
		inodes := container.Inodes{File: m.Inode, Dir: m.Parent}
		maskMount := container.Mount{Kind: container.Memory, ReadOnly: true, Masks: inodes}
		if !m.IsDir {
			if sources[m.Content] == "" {
				source, err := appdir.SupportFile(fmt.Sprintf("mask-%.8x", sha256.Sum256([]byte(m.Content))), m.Content)
				if err != nil {
					return nil, err
				}
				sources[m.Content] = source
			}
			maskMount.Kind, maskMount.Source = container.Bind, sources[m.Content]
		}
		for _, maskMount.Target = range targetsOf(mounts, m.Path) {
			mounts = append(mounts, maskMount)
		}
	}
	return mounts, nil
}
