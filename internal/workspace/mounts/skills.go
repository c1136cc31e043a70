package mounts

import (
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Skills returns the mount of the volume that holds a copy of the user's skills. All agents of a run share it.
func Skills() container.Mount {
	return container.Mount{Kind: container.Scratch, Source: "skills", Target: protocol.SkillsDir, ReadOnly: true}
}
