package dirs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// maxProblems is how many bad directories one error names.
const maxProblems = 10

// Resolve turns the directory of each task, as the user wrote it, into an absolute path without links. A relative one
// starts at base. All names of one directory get the same path. The error names every task that is at fault.
func Resolve(base string, names []string) ([]string, error) {
	paths, problems := make([]string, len(names)), []error{}
	// firstTask is by path. Where case does not count in a name, only the inode tells that two paths are one.
	firstTask, byInode := map[string]int{}, map[safefs.ID]string{}
	for i, name := range names {
		path, inode, err := resolve(base, name)
		if err != nil {
			problems = append(problems, fmt.Errorf("task %d: %w", i+1, err))
			continue
		}
		if byInode[inode] == "" {
			byInode[inode], firstTask[path] = path, i+1
		}
		paths[i] = byInode[inode]
	}
	for i, path := range paths {
		if firstTask[path] != i+1 {
			continue
		}
		for above := filepath.Dir(path); above != "/"; above = filepath.Dir(above) {
			if outer := firstTask[above]; outer > 0 {
				problems = append(problems, fmt.Errorf("task %d: %s is inside %s, the directory of task %d, "+
					"so the two would write the same files; give both the outer directory, "+
					"or map them one after the other", i+1, path, above, outer))
				break
			}
		}
	}
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Errorf("and %d more", more))
	}
	return paths, errors.Join(problems...)
}

func resolve(base, name string) (path string, inode safefs.ID, err error) {
	home, homeErr := os.UserHomeDir()
	switch {
	case name == "":
		return "", inode, errors.New("it has no directory; either all tasks have one, or none")
	case name == "~" || strings.HasPrefix(name, "~/"):
		if homeErr != nil {
			return "", inode, fmt.Errorf("cannot tell where %.200q is (%w); write the whole path", name, homeErr)
		}
		path = home + name[1:]
	case filepath.IsAbs(name):
		path = name
	default:
		path = base + "/" + name
	}
	// The path is not cleaned first, since .. after a link leads to the parent of its target.
	resolved, err := filepath.EvalSymlinks(path)
	var stat safefs.Stamp
	if err == nil {
		stat, err = safefs.Lstat(resolved)
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	realHome, _ := locate.Resolve(home)
	switch {
	case err != nil:
		return "", inode, fmt.Errorf("cannot use the directory %.200q: %w; %s", name, err, remedy(base, name))
	case !stat.IsDir():
		return "", inode, fmt.Errorf("%.200q is a file; give its directory, or remove the row", name)
	case resolved == "/" || homeErr == nil && locate.Within(realHome, resolved):
		return "", inode, fmt.Errorf("%.200q holds all of your files; give a project's directory", name)
	}
	return resolved, stat.ID, nil
}

// remedy says what to do about a directory that cannot be found.
func remedy(base, name string) string {
	switch {
	case strings.Contains(name, "://") || strings.HasPrefix(name, "git@"):
		return "clone the repository first, and give the clone's path"
	case strings.ContainsAny(name, "$*") || name[0] == '~' && !strings.HasPrefix(name, "~/"):
		return "only a leading ~/ is expanded, so write the path out"
	case filepath.IsAbs(name) || name[0] == '~':
		return "correct it, or remove the row"
	}
	return "a relative path starts at " + base
}
