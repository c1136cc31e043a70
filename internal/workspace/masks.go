package workspace

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// maskPoll is how often Watch looks for new secret files.
const maskPoll = 200 * time.Millisecond

// Masks knows the secret files of one run. It is safe for concurrent use.
type Masks struct {
	tracker *mask.Tracker
	root    string
	// hiddenDirs are not in any container at all.
	hiddenDirs []string
}

// StartMasks searches the workspace and the user's mounts in the layout. It fills in the options' Hidden and Mounted,
// and resolves their Always.
func StartMasks(layout *mounts.Layout, options mask.Options) (*Masks, error) {
	always := options.Always
	options.Always, options.Hidden = nil, layout.HiddenDirs()
	for _, file := range always {
		if file, err := locate.Resolve(file); err == nil {
			options.Always = append(options.Always, file)
		}
	}
	for _, m := range layout.Extra() {
		if info, err := os.Stat(m.Source); err == nil && info.IsDir() {
			options.Mounted = append(options.Mounted, m.Source)
		}
	}
	tracker, err := mask.Start(options)
	if err != nil {
		return nil, err
	}
	return &Masks{tracker: tracker, root: options.Workspace.Root, hiddenDirs: layout.HiddenDirs()}, nil
}

// Close lets go of the masked files.
func (m *Masks) Close() { m.tracker.Close() }

// ExpectMany says that more than one command will follow, so that it pays to watch the directories.
func (m *Masks) ExpectMany() { m.tracker.StartWatching() }

// current ignores a failure, which stops the next command.
func (m *Masks) current() []mask.Mask {
	masks, _ := m.tracker.Masks()
	return masks
}

// Paths returns the workspace's files that read as empty, as paths from its root.
func (m *Masks) Paths() []string {
	var paths []string
	for _, one := range m.current() {
		if rel, ok := strings.CutPrefix(one.Path, m.root+"/"); ok && one.Content == "" {
			paths = append(paths, rel)
		}
	}
	return paths
}

// Watch notes the masks that hold now, for a container that is about to start and whose mounts cannot change. The
// function that it returns waits until a secret file appears that these do not cover, and says which. It returns nil
// when ctx ends.
func (m *Masks) Watch() func(ctx context.Context) error {
	known := m.current()
	return func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(maskPoll):
			}
			if err := m.checkNothingNew(known); err != nil {
				return err
			}
		}
	}
}

func (m *Masks) checkNothingNew(known []mask.Mask) error {
	masks, err := m.tracker.Masks()
	for _, one := range masks {
		if slices.ContainsFunc(known, func(old mask.Mask) bool { return old.Inode == one.Inode }) {
			continue
		}
		// A socket is most likely the container's own.
		if info, err := os.Lstat(one.Path); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			return fmt.Errorf("the secret file %q appeared or was replaced; "+
				"start it again, and that file will be masked", one.Path)
		}
	}
	return err
}

// Writer tells the masks when one command can write the host's files. What appears meanwhile is that command's own,
// and is not masked. A nil Writer stands for a command that cannot.
type Writer struct {
	tracker *mask.Tracker
	mu      sync.Mutex
	// level is the count of Begin less that of End. The command counts as writing while it is positive.
	level int
}

// NewWriter returns a Writer that has not begun.
func (m *Masks) NewWriter() *Writer { return &Writer{tracker: m.tracker} }

// Begin is called when the command starts, and when a subagent that it has waited for ends.
func (w *Writer) Begin() { w.change(+1) }

// End is called when the command ends, and when it begins to wait for a subagent. So a secret that the user makes
// between a subagent's commands is still masked.
func (w *Writer) End() { w.change(-1) }

func (w *Writer) change(by int) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	wasWriting := w.level > 0
	w.level += by
	if isWriting := w.level > 0; isWriting != wasWriting {
		w.tracker.Writers(by)
	}
}
