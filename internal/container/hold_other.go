//go:build !linux

package container

// holdMasked has nothing to do where the file system does not reuse the numbers of inodes.
func holdMasked([]maskMount) (release func()) { return func() {} }
