package journal

// The phases of making a project's environment.
const (
	PhaseSetup   = "setup"
	PhaseInstall = "install"
	PhaseStart   = "start"
)

// Environment says that the project's environment is ready, and what it is made of. A run without such commands has
// none.
type Environment struct {
	Header
	// Image is the one that the user chose, if any.
	Image   string   `json:"image,omitempty"`
	Setup   []string `json:"setup,omitempty"`
	Install []string `json:"install,omitempty"`
	Start   []string `json:"start,omitempty"`
	// Hosts are the rules for what Setup and Install may reach.
	Hosts []string `json:"hosts,omitempty"`
	// Key identifies the image of Setup, and Reads are the workspace's paths that it depends on. Recipe is the part of
	// Key that no file or variable changes.
	Recipe string   `json:"recipe,omitempty"`
	Key    string   `json:"key,omitempty"`
	Reads  []string `json:"reads,omitempty"`
	// Built and Installed are set if this run ran those commands, and did not find their results.
	Built     bool `json:"built"`
	Installed bool `json:"installed"`
}
