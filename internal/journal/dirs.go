package journal

// KindDirs is the kind of a map whose tasks are in several directories. Each directory has a run of its own, which
// holds its snapshots. This run has none. It repeats the events of their tasks.
const KindDirs = "dirs"

// DirStart names the run that does the tasks of one directory. A resume repeats those of the resumed run, so the last
// one for a directory counts.
type DirStart struct {
	Header
	Dir    string `json:"dir"`
	DirRun string `json:"dir_run"`
	// Tasks are indexes in the MapStart.
	Tasks []int `json:"tasks"`
	// Earlier marks a repeated one.
	Earlier bool `json:"earlier,omitempty"`
}

// DirEnd ends a directory's run. The fields from Fate on are those of that run's Changes for its root agent.
type DirEnd struct {
	Header
	Dir      string   `json:"dir"`
	DirRun   string   `json:"dir_run"`
	Status   Status   `json:"status"`
	Fate     string   `json:"fate,omitempty"`
	Added    int      `json:"added"`
	Changed  int      `json:"changed"`
	Deleted  int      `json:"deleted"`
	Executed []string `json:"executed,omitempty"`
}

// Changes returns what the run has changed in the directory, or kept for a review.
func (e *DirEnd) Changes() *Changes {
	return &Changes{
		Header: e.Header, Fate: e.Fate, Added: e.Added, Changed: e.Changed, Deleted: e.Deleted, Executed: e.Executed,
	}
}
