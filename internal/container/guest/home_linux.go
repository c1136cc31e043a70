package guest

import (
	"os"
	"path/filepath"
)

// linkKept shows in home, through links, each entry of kept that home lacks. Commands that share a home may do so at
// the same time. A link that cannot be made is no failure of the sandbox: the command only does not find that file.
func linkKept(kept, home string) {
	entries, _ := os.ReadDir(kept)
	for _, entry := range entries {
		from, to := filepath.Join(kept, entry.Name()), filepath.Join(home, entry.Name())
		if os.Symlink(from, to) == nil || !entry.IsDir() {
			continue
		}
		if info, err := os.Lstat(to); err == nil && info.IsDir() {
			linkKept(from, to)
		}
	}
}
