package journal

// The decisions on a command, and who makes them.
const (
	DecisionRun     = "run"
	DecisionRefused = "refused"
	ByPolicy        = "policy"
	ByUser          = "user"
)

// AskRequest is the request that the user gave to `ask`. It begins no turn, since there is nothing to resume.
type AskRequest struct {
	Header
	Text string `json:"text"`
}

// CommandStart is the decision on a command. It is written before the command starts. A refused one has no CommandEnd.
type CommandStart struct {
	Header
	Parent string `json:"parent,omitempty"`
	Call   string `json:"call,omitempty"`
	// Service names the service that the command is. It runs alongside the agent's later commands.
	Service string `json:"service,omitempty"`
	// Image is set for a service that runs in an image of its own, without the workspace. UID is then -1.
	Image string `json:"image,omitempty"`
	// Check marks the command of --until, which runs on a copy of the agent's files.
	Check bool `json:"check,omitempty"`
	// Phase is set for a command that prepares the project's environment.
	Phase string `json:"phase,omitempty"`
	// Command is the script. For `exec` it is the arguments, quoted for a shell.
	Command string `json:"command"`
	Dir     string `json:"dir"`
	UID     int    `json:"uid"`
	User    string `json:"user"`
	// Intent and Explanation are, for an agent, the beginning of its task and of the text that came with the call.
	Intent      string `json:"intent,omitempty"`
	Explanation string `json:"explanation,omitempty"`
	// Tier is empty for `exec`, which is not rated.
	Tier    string   `json:"tier,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
	Profile string   `json:"profile,omitempty"`
	// By is ByUser for a command that the user typed or was asked to approve. Why explains a refusal.
	Decision string `json:"decision"`
	By       string `json:"by"`
	Why      string `json:"why,omitempty"`
	// Always says that the user has allowed commands of its kind for the rest of the run.
	Always bool `json:"always,omitempty"`
	// Confined commands run with the workspace read-only and no network.
	Confined bool `json:"confined,omitempty"`
}

// CommandEnd is how the agent's last CommandStart with that Service ended.
type CommandEnd struct {
	Header
	Call       string   `json:"call,omitempty"`
	Service    string   `json:"service,omitempty"`
	ExitCode   int      `json:"exit_code"`
	Limits     []string `json:"limits,omitempty"`
	DurationMS int64    `json:"duration_ms"`
	Container  string   `json:"container"`
	// State is present when the command changed it.
	State *State `json:"state,omitempty"`
	// Error is set when the command was interrupted or the sandbox failed.
	Error string `json:"error,omitempty"`
	// Output is present where the policy logs it in full.
	Output string `json:"output,omitempty"`
}
