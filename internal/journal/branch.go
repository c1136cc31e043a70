package journal

// Branch says how far the root's work for a branch has come. It is written when a turn begins, and when it ends.
type Branch struct {
	Header
	Name string `json:"name"`
	// Start is the commit that the work began from, and Commit the one that the agent has checked out.
	Start  string `json:"start"`
	Commit string `json:"commit"`
	// Tip is the commit that the run, or one that it resumes, has put on the branch.
	Tip string `json:"tip,omitempty"`
	// Done says that the last turn has succeeded, and that all its work is on the branch.
	Done bool `json:"done"`
	// Task is the beginning of the last task, for a commit's message.
	Task string `json:"task,omitempty"`
}
