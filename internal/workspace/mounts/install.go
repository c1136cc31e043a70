package mounts

import "github.com/nestbox/nestbox/internal/container"

// InstallMounts returns the mounts of the commands that install a project's dependencies. They share a /tmp and a $HOME
// with each other, and with no agent.
func (l *Layout) InstallMounts() []container.Mount {
	return l.withScratch("install-tmp", "install-home")
}
