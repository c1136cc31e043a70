package protocol

// Where the container that writes or reads a copy on a remote engine finds content that has crossed before.
const (
	// StashDir holds files under the names of their hashes. It is the user's.
	StashDir = Root + "/stash"
	// SourceDir has a numbered mount for each layer that content is taken from.
	SourceDir = Root + "/source"
)
