package dirs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

// Dir is a directory with its tasks.
type Dir struct {
	Path string
	// Tasks are indexes in the whole map, in order.
	Tasks []int
	// Run is the id of the directory's run, or "" if it has had none.
	Run string
}

// Group returns the directories of a map, in the order of their first tasks.
func Group(plan *journal.MapStart) []*Dir {
	var dirs []*Dir
	byPath := map[string]*Dir{}
	for i := range plan.Tasks {
		path := plan.Row(i).Dir
		if byPath[path] == nil {
			byPath[path] = &Dir{Path: path}
			dirs = append(dirs, byPath[path])
		}
		byPath[path].Tasks = append(byPath[path].Tasks, i)
	}
	return dirs
}

// Load returns the directories of the map whose journal is at path, each with its run.
func Load(path string) ([]*Dir, error) {
	recorded, err := transcript.LoadToResume(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// A directory is known by its first task, since it may have moved with the workspace.
	runs := map[int]string{}
	for event, err := range journal.Events(file) {
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, err)
		}
		if e, ok := event.(*journal.DirStart); ok && len(e.Tasks) > 0 && journal.LooksLikeID(e.DirRun) {
			runs[e.Tasks[0]] = e.DirRun
		}
	}
	dirs := Group(recorded.Map)
	for _, d := range dirs {
		d.Run = runs[d.Tasks[0]]
	}
	return dirs, nil
}

// OfAgent returns the directory in which an agent worked. Task 3 is agent "3", and its subagents are "3.1" and so on.
// The agent that retries it has 3 plus the number of tasks.
func OfAgent(dirs []*Dir, agent string) (*Dir, error) {
	task, _, _ := strings.Cut(agent, ".")
	number, _ := strconv.Atoi(task)
	tasks := 0
	for _, d := range dirs {
		tasks += len(d.Tasks)
	}
	if number > tasks {
		number -= tasks
	}
	i := slices.IndexFunc(dirs, func(d *Dir) bool { return slices.Contains(d.Tasks, number-1) })
	switch {
	case i < 0:
		return nil, fmt.Errorf("the map has no agent %q; give the \"agent\" of a task's result", agent)
	case dirs[i].Run == "":
		return nil, fmt.Errorf("task %d was never started; `nestbox resume` does that", number)
	}
	return dirs[i], nil
}

// CatchUp gives each directory the run to resume. That is a later one if the user has resumed the directory by itself,
// and an earlier one, or none, if its run ended before its map began.
func CatchUp(stateDir string, dirs []*Dir) error {
	ids, err := journal.IDs(stateDir)
	resumes := map[string][]string{}
	for _, id := range ids {
		start := journal.StartOf(stateDir, id)
		if start != nil && start.From != "" && (start.Kind == journal.KindAgent || start.Kind == journal.KindExec) {
			resumes[start.From] = append(resumes[start.From], id)
		}
	}
	// A journal that cannot be read counts, so that its resume fails and no task is done twice.
	hasMap := func(id string) bool {
		_, err := transcript.Load(journal.Path(stateDir, id))
		return !errors.Is(err, transcript.ErrNoTask)
	}
	for _, d := range dirs {
		for d.Run != "" && !hasMap(d.Run) {
			d.Run = journal.StartOf(stateDir, d.Run).From
		}
		for later := resumes[d.Run]; len(later) > 0; {
			last := later[len(later)-1]
			later = later[:len(later)-1]
			if hasMap(last) {
				d.Run, later = last, resumes[last]
			}
		}
	}
	return err
}
