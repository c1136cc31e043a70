package skills

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// maxFiles and maxBytes bound one skill of the user's.
const (
	maxFiles = 1000
	maxBytes = 16 << 20
)

var errTooLarge = fmt.Errorf("a skill may have %d files and %d MiB; move some out", maxFiles, maxBytes>>20)

// Find returns the path of each SKILL.md in the user's directories of skills.
func Find(dirs []string) []string {
	var found []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries[:min(len(entries), maxEntries)] {
			file := path.Join(dir, entry.Name(), skillFile)
			if _, err := os.Lstat(file); err == nil {
				found = append(found, file)
			}
		}
	}
	return found
}

// OfUser copies the skills that Find has found into the volume that commands see read-only, and returns them. A copy
// reaches a remote engine too, and can leave out secrets.
func OfUser(
	ctx context.Context, runner container.Runner, host *workspace.Host, files []string, warn func(string),
) (found []prompt.Skill, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	err = volume.Fill(ctx, runner, mounts.Skills(), func(stream *guestcopy.Writer) error {
		var copied []string
		for _, file := range files {
			name := path.Base(path.Dir(file))
			if slices.Contains(copied, name) || len(found) > maxSkills {
				continue
			}
			skill, content, err := load(host, file, name)
			warnOf(file, err, warn)
			if err != nil {
				continue
			}
			for _, entry := range content {
				if err := stream.Add(entry.Change, bytes.NewReader(entry.data)); err != nil {
					return err
				}
			}
			found, copied = append(found, skill), append(copied, name)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot copy your skills into the sandbox: %w; --no-user-skills does without them", err)
	}
	return found, nil
}

type entry struct {
	guestcopy.Change
	data []byte
}

// load returns a skill with the entries of its copy. One that lies in the workspace needs none.
func load(host *workspace.Host, file, name string) (prompt.Skill, []entry, error) {
	skill, dir, err := describe(host, file, name)
	if err != nil || dir == "" {
		return skill, nil, err
	}
	content, err := readTree(dir, name)
	return skill, content, err
}

// describe returns a skill and, unless it lies in the workspace, the directory to copy.
func describe(host *workspace.Host, file, name string) (_ prompt.Skill, dir string, err error) {
	if file, err = locate.Resolve(file); err != nil {
		return prompt.Skill{}, "", err
	}
	if rel, inside := strings.CutPrefix(file, host.Location.Root+"/"); inside {
		skill, err := readInWorkspace(host, rel)
		return skill, "", err
	}
	if path.Base(file) != skillFile {
		return prompt.Skill{}, "", fmt.Errorf("it links to a file that is not named %s", skillFile)
	}
	head, _, err := locate.ReadFile(path.Dir(file), skillFile, maxHead)
	if err != nil {
		return prompt.Skill{}, "", err
	}
	skill, err := parse(path.Join(mounts.Skills().Target, name, skillFile), head)
	return skill, path.Dir(file), err
}

// readTree returns the entries that put a directory at name. It leaves out hidden files and those with the name of a
// secret. Links stay links, so they lead to nothing of the host's.
func readTree(dir, name string) (entries []entry, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	room := maxBytes
	err = fs.WalkDir(root.FS(), ".", func(rel string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if rel != "." && (strings.HasPrefix(d.Name(), ".") || mask.HasSecretName(rel)) {
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		e := entry{Change: guestcopy.Change{Path: path.Join(name, rel), Mode: uint32(info.Mode().Perm()) | 0o400}}
		more := false
		switch {
		case d.IsDir():
			e.Kind, e.Mode = guestcopy.Dir, 0o755
		case d.Type() == fs.ModeSymlink:
			e.Kind = guestcopy.Link
			e.Target, err = root.Readlink(rel)
		case d.Type().IsRegular():
			e.data, more, err = locate.ReadFile(dir, rel, room)
			e.Kind, e.Size, room = guestcopy.File, int64(len(e.data)), room-len(e.data)
		default:
			return nil
		}
		if entries = append(entries, e); more || len(entries) > maxFiles {
			return errTooLarge
		}
		return err
	})
	return entries, err
}
