//go:build !linux

package mountprobe

// SameNamespace is false, since a Linux engine runs in a virtual machine here.
func SameNamespace(string) bool { return false }
