package guest

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapStartup gives up the guest's hold on the pages of its binary, most of which only the start of the host's
// libraries has touched. The kernel maps again what is still needed.
func unmapStartup() {
	smaps, _ := os.ReadFile("/proc/self/smaps")
	self, _ := os.Executable()
	var start, end uintptr
	var readOnly bool
	for line := range strings.Lines(string(smaps)) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnly = err == nil && fields[len(fields)-1] == self && !strings.Contains(fields[1], "w")
		// A loader may have written pages before it made them read-only, and those are not in the file.
		case readOnly && fields[0] == "Anonymous:" && fields[1] == "0":
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
