package journal

import "github.com/nestbox/nestbox/agent"

// Additions are what went to the model with a text of the user's.
type Additions struct {
	// Files are the paths that were attached, and Skill names the skill that was.
	Files []string `json:"files,omitempty"`
	Skill string   `json:"skill,omitempty"`
	// Prompt is all that the model read, if that is more than the user's text: the Notes so far, and the attachments.
	Prompt string `json:"prompt,omitempty"`
}

// Message is what the user has written during a turn. It is recorded when it reaches the model.
type Message struct {
	Header
	Text   string        `json:"text"`
	Images []agent.Image `json:"images,omitempty"`
	Additions
}

// Shell begins a turn in which the user runs a command, and no model is asked. It counts as a step of the root.
type Shell struct {
	Header
	Command string `json:"command"`
	Step    int    `json:"step"`
	// Commit is as in TurnStart.
	Commit string `json:"commit,omitempty"`
}

// Note is a text that goes to the model with the user's next message.
type Note struct {
	Header
	Text string `json:"text"`
	// Output is set after a Shell, and is what the command printed.
	Output string `json:"output,omitempty"`
}

// Revert says that the changes of the conversation's last turns have been taken back. It counts as a step of the root.
type Revert struct {
	Header
	// Turn is the number of the first of those turns, and Back is how many they are.
	Turn int `json:"turn"`
	Back int `json:"back"`
	Step int `json:"step"`
	// Rewind is set if the turns have left the conversation too. A History follows.
	Rewind bool `json:"rewind,omitempty"`
	// Left are the files that stay as they were, because the user forced the rest.
	Left []string `json:"left,omitempty"`
}

// The names of a Setting.
const (
	SettingModel     = "model"
	SettingAllowHost = "allow_host"
	SettingUntil     = "until"
)

// Setting is a change that the user has made between two turns.
type Setting struct {
	Header
	Name  string `json:"name"`
	Value string `json:"value"`
	// Check is, for SettingUntil, the whole check from now on.
	Check *Check `json:"check,omitempty"`
}
