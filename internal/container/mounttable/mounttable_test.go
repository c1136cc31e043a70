package mounttable

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

func TestCheck(t *testing.T) {
	const system = "/ ro overlay; /proc rw proc; /proc/sys ro proc; /dev rw tmpfs; /sys ro sysfs; " +
		"/sys/fs/cgroup rw cgroup2; /run rw tmpfs; /tmp rw ext4; "
	wanted := []protocol.Mount{
		{Path: "/tmp", Volume: true}, {Path: "/a b/", ReadOnly: true}, {Path: "/a b/out"}, {Path: "/link/out"},
		{Path: "/dev/shm/w", ReadOnly: true},
	}
	for mounts, want := range map[string]string{
		`/a\040b ro ext4; /a\040b/out rw ext4; /a\040b/out/deep rw nfs`: "",
		`/a\040b ro ext4; /a\040b/disk ro ext4`:                         "",
		`/usr ro ext4; /usr/etc/hidden rw ext4; /usr/etc ro tmpfs`:      "",
		`/real ro ext4; /real/out rw ext4`:                              "",
		`/a\040b rw ext4`:                                               "mounted /a b writable",
		`/a\040b ro ext4; /a\040b rw ext4`:                              "mounted /a b writable",
		`/a\040b ro ext4; /a\040b/x/disk rw ext4`:                       "/a b is read-only, but",
		`/usr ro ext4; /usr/local ro ext4; /usr/local/src rw nfs`:       "the mount /usr/local/src in it",
		`/dev/shm/w ro tmpfs; /dev/shm/w/disk rw ext4`:                  "the mount /dev/shm/w/disk in it",
		`/tmp rw tmpfs`: "hidden the volume at /tmp",
	} {
		var text strings.Builder
		for mount := range strings.SplitSeq(system+mounts, "; ") {
			f := strings.Fields(mount)
			fmt.Fprintf(&text, "2 1 0:1 / %s %s,relatime shared:1 - %s none rw\n", f[0], f[1], f[2])
		}
		err := Parse(text.String()).check(wanted, func(at string) bool { return !strings.HasSuffix(at, "hidden") },
			strings.NewReplacer("/link", "/real").Replace)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", mounts, err, want)
		}
	}
}
