// Package config works out the settings in force from flags, environment variables, files and defaults.
package config

import (
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/effort"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run/service"
)

// Config holds the settings in force. A zero field leaves the choice to the package that uses it.
type Config struct {
	// File is the user's or --config's file that was read, and KeyFile the file that gave the model's key.
	// Each is an absolute path, or "".
	File, KeyFile string

	// Provider names the preset in force. It is "" for a server that is no preset's.
	Provider               string
	Model, BaseURL, APIKey string
	SubagentModel          string
	// API is "chat", "responses", "messages" or "".
	API                        string
	Effort                     effort.Level
	Temperature                *float64
	ReplyTokens, ContextWindow int
	// Prices are by the model's name.
	Prices map[string]model.Price
	// Retries and StallTimeout may be Off.
	Retries      int
	StallTimeout time.Duration
	GatewayAllow []string

	Engine container.EngineChoice
	// RepeatLost is as in orchestrator.Options.
	RepeatLost bool

	Image, ToolboxBase, Guest, Runtime string
	User                               string
	ShareTools                         bool
	ShareGoModules, PlainCopies        bool
	NoUserSkills                       bool
	SnapshotSize                       int64

	Setup Setup
	// Dockerfile, if set, is built to give the image.
	Dockerfile *dockerfile.Build
	// ImageFile is the Dockerfile or devcontainer.json that the user has named as the image, if any.
	ImageFile string
	// TestCommand is a shell command.
	TestCommand string

	Memory, Disk       int64
	MaxOutput          int64
	CPUs               float64
	PIDs               int
	Timeout, AgentWait time.Duration
	MaxTimeout         time.Duration

	MaxDepth, MaxAgents, MaxSteps, MaxTokens, Parallel int
	Deadline                                           time.Duration
	MaxCost                                            float64

	Services   []service.Definition
	MCPServers []MCPServer
	// ServiceSecrets are the values that services get from the user's environment. They are to be redacted.
	ServiceSecrets []string

	// The sources of its Mounts are as the user wrote them, and not yet resolved.
	policy.Permissions
	// Secrets are NAME=VALUE, like Env, and their values are to be redacted.
	Secrets []string
	// Bound are the credentials that only the proxy gets.
	Bound []Credential

	// ApproveSet says that Approve is not the default.
	ApproveSet bool
	// ProfileSource says what chose the Profile.
	ProfileSource string

	// AskTimeout may be Off.
	AskTimeout     time.Duration
	AskTemperature float64
	AskMaxLength   int

	LogLevel LogLevel
	LogPath  string

	// Warnings are for the user to see, once.
	Warnings []string
	// KeyWithheld says why no key is in force though one is there. CheckModel reports it.
	KeyWithheld string

	// noModel says why no model can be called, whatever its name.
	noModel string
	// keys are all the model keys that were found, and keptOut those that must not enter a container.
	keys, keptOut []string
	// values holds what is in force for each Setting.Key, as it was written.
	values map[string][]value
	// profiles is what the file says in its profiles.
	profiles []Entry
	// from is kept for further workspaces.
	from *userInput
}

// rank orders the sources of values. The highest wins.
type rank int

const (
	rankNone rank = iota
	rankDefault
	rankDotEnv
	rankFile
	// rankProject is given to what a project asks for, once it is trusted.
	rankProject
	rankProfile
	rankTrustedDotEnv
	rankProviderVariable
	rankVariable
	rankFlag
	// rankWorkspace is given only to a value that tightens.
	rankWorkspace
)

// value is a setting's text with where it came from.
type value struct {
	text, source string
	rank         rank
	// file is the absolute path of the file that holds the value, or "".
	file string
}

// Entry is a value in force. A list has one for each item.
type Entry struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Source is "default", a flag, an environment variable, or FILE:LINE.
	Source string `json:"source"`
}

// InForce returns every setting, with secrets hidden. One that has no value gets an entry with an empty one.
func (c *Config) InForce() []Entry {
	var entries []Entry
	for _, s := range Settings() {
		values := c.values[s.Key]
		if len(values) == 0 {
			entries = append(entries, Entry{Key: s.Key, Source: "default"})
		}
		for _, v := range values {
			entries = append(entries, Entry{Key: s.Key, Value: c.scrub(s.shown(v.text)), Source: v.source})
		}
	}
	for _, entry := range c.profiles {
		entry.Value = c.scrub(entry.Value)
		entries = append(entries, entry)
	}
	return entries
}

// apply parses a value into its field, and records it.
func (c *Config) apply(s Setting, v value) error {
	if s.toFileValue != nil && v.file == "" && v.rank != rankProfile {
		text, err := s.toFileValue(v.text)
		if err != nil {
			return err
		}
		if v.rank != rankDefault {
			v.source += " " + v.text
		}
		v.text = text
	}
	if err := s.field.set(c, v.text); err != nil {
		return err
	}
	if s.Shape != List {
		delete(c.values, s.Key)
	}
	c.values[s.Key] = append(c.values[s.Key], v)
	return nil
}

// scrub hides the keys and the secrets where they were given to the wrong setting.
func (c *Config) scrub(text string) string {
	secrets := slices.Clone(c.keys)
	for _, entry := range c.Secrets {
		_, secret, _ := strings.Cut(entry, "=")
		secrets = append(secrets, secret)
	}
	for _, credential := range c.Bound {
		if len(credential.Value) >= shortestSecret {
			secrets = append(secrets, credential.Value)
		}
	}
	// One may be a part of another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return text
}
