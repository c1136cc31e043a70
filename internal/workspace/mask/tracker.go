// Package mask knows which files of the host must not be readable inside containers: secrets, sockets and FIFOs.
//
// A masked file is held open, so it is known by its inode wherever a command moves its directory. New ones are found
// through a watch on the directories. Whatever appears or changes while a command can write is that command's own, and
// is not masked.
package mask

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// maxMasks bounds the mounts that masks add to a container.
const maxMasks = 500

// Options say what to mask. Paths are absolute and hold no links.
type Options struct {
	Workspace *locate.Workspace
	// Mounted are further directories that containers see. Their sockets and FIFOs are masked.
	Mounted []string
	// Hidden are directories that containers do not see.
	Hidden []string
	// Mask and Unmask are the user's globs. Unmask wins.
	Mask, Unmask []string
	// Always lists files that are masked whatever the globs say.
	Always []string
	// Memory is the file that carries masks from one run in this workspace to the next. It may be empty.
	Memory string
	// NoWatch checks the directories with stat until StartWatching, which costs less for a run of one command.
	NoWatch bool
	// Warn gets each warning once.
	Warn func(string)
}

// Mask is a file or directory to hide with a mask mount.
type Mask struct {
	Path string
	// Inode and Parent, its directory's inode, identify it while paths change.
	Inode, Parent uint64
	IsDir         bool
	// Content is what to show in a file's place. It is empty but for a git configuration.
	Content string
}

// Tracker keeps the masks of one run current. It is safe for concurrent use.
type Tracker struct {
	options Options
	asRoot  bool

	mu   sync.Mutex
	tree *tree
	held map[safefs.ID]*heldFile
	// unmasked holds, by path, the last stamp of each file that has a secret's name and is not masked.
	unmasked map[string]safefs.Stamp
	// made are the files that commands have made, as they left them.
	made map[safefs.ID]safefs.Stamp
	// vacated are the paths of masked files that the host has deleted or replaced.
	vacated map[string]bool
	indexes map[string]index
	// earlier is what the Memory file held at the start, by file name. remember is what it is to hold, by inode, and
	// saved is how many of those have been written.
	earlier  map[string][]remembered
	remember map[uint64]remembered
	saved    int
	warned   map[string]bool
	// writers counts the commands that can write at this moment.
	writers int
	// failed is the first error in masking a file. No command may run after it.
	failed error
}

// Start searches the directories for files to mask. The caller closes the Tracker.
func Start(options Options) (*Tracker, error) {
	t := &Tracker{
		options:  options,
		asRoot:   os.Getuid() == 0,
		held:     map[safefs.ID]*heldFile{},
		unmasked: map[string]safefs.Stamp{},
		made:     map[safefs.ID]safefs.Stamp{},
		vacated:  map[string]bool{},
		indexes:  map[string]index{},
		earlier:  map[string][]remembered{},
		remember: map[uint64]remembered{},
		warned:   map[string]bool{},
	}
	t.options.anchorGlobs()
	if err := t.loadMemory(); err != nil {
		return nil, err
	}
	for _, glob := range options.Mask {
		if !strings.ContainsAny(glob, "*?[{") && strings.Contains(glob, "/") && !options.exists(glob) {
			t.warn(fmt.Sprintf("--mask %s matches nothing in %s", glob, options.Workspace.Root))
		}
	}
	t.tree = newTree(options.roots(), !options.NoWatch, t.visit)
	if t.failed != nil {
		t.Close()
		return nil, t.failed
	}
	return t, nil
}

// roots returns the directories to search, without those that the search of another reaches.
func (o *Options) roots() []string {
	var roots []string
	all := slices.Concat([]string{o.Workspace.Root}, o.Workspace.Git, o.Mounted)
	slices.Sort(all)
	for _, dir := range all {
		reached := slices.ContainsFunc(roots, func(root string) bool {
			return locate.Within(dir, root) && !slices.ContainsFunc(o.Hidden, func(hidden string) bool {
				return locate.Within(dir, hidden) && !locate.Within(root, hidden)
			})
		})
		if !reached {
			roots = append(roots, dir)
		}
	}
	return roots
}

// StartWatching ends Options.NoWatch.
func (t *Tracker) StartWatching() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tree.startWatching()
}

// Watcher returns what watches the directories that containers see. The Tracker reads only its Listings.
func (t *Tracker) Watcher() *dirwatch.Watcher { return t.tree.watch }

// Writers changes the count of running commands that can write. First it attributes every change so far: to a command
// if one was running, and otherwise to the host.
func (t *Tracker) Writers(change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.catchUp()
	t.writers += change
}

// Masks returns what must be masked now, in the order of the paths. It reads only directories that have changed.
func (t *Tracker) Masks() ([]Mask, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.catchUp()
	var masks []Mask
	for _, h := range t.held {
		m, err := h.locate()
		switch {
		case errors.Is(err, errDeleted):
		case err != nil:
			return nil, fmt.Errorf("cannot keep %s masked: %w; run again when nothing else is changing that directory",
				h.Path, err)
		default:
			masks = append(masks, m)
		}
	}
	slices.SortFunc(masks, func(a, b Mask) int { return strings.Compare(a.Path, b.Path) })
	return masks, cmp.Or(t.failed, t.saveMemory())
}

// catchUp brings the masks up to date with the file system.
func (t *Tracker) catchUp() {
	for id, h := range t.held {
		if _, err := h.locate(); errors.Is(err, errDeleted) {
			// No command can replace a masked file, so what is in its place is the host's.
			t.vacated[h.Path] = true
			if st, err := safefs.Lstat(h.Path); err == nil && st.IsRegular() && st.Size > 0 && h.Content == "" {
				t.hold(h.Path, "")
			}
			h.close()
			delete(t.held, id)
		}
	}
	t.tree.refresh()
	retracked := t.dropChangedIndexes()
	// A write into a file changes nothing in its directory.
	for path, before := range t.unmasked {
		if info, err := os.Lstat(path); err != nil {
			delete(t.unmasked, path)
		} else if stampAt(path) != before || retracked {
			delete(t.unmasked, path)
			t.visit(path, info.Mode().Type())
		}
	}
}

// Close closes the masked files and the watch.
func (t *Tracker) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tree.close()
	for _, h := range t.held {
		h.close()
	}
	clear(t.held)
}

func (t *Tracker) warn(text string) {
	if !t.warned[text] && len(t.warned) < 20 && t.options.Warn != nil {
		t.warned[text] = true
		t.options.Warn(text)
	}
}

func (t *Tracker) rel(path string) (string, bool) {
	return strings.CutPrefix(path, t.options.Workspace.Root+string(filepath.Separator))
}
