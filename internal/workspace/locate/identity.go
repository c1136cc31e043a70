package locate

import "fmt"

// Identity returns a name for a directory that renaming keeps and copying does not. It is "" on a file system without
// birth times, since an inode alone is soon given to another directory. It leaves out the device, whose number can
// change at a reboot.
func Identity(dir string) string {
	inode, born := birthOf(dir)
	if born <= 0 {
		return ""
	}
	return fmt.Sprintf("%x-%x", inode, born)
}
