//go:build !linux

package mountprobe

// Beside is false, since a Linux engine runs in a virtual machine here.
func Beside(string) bool { return false }
