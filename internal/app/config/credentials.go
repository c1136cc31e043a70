package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/policy/egress"
)

const (
	keyCredentials        = "security.credentials"
	keyCredentialCommands = "security.credential_commands"
)

// Credential is a binding with the source of its value: the variable Name, or else a command.
type Credential struct{ Name, Hosts, Value, Command string }

func credentialSettings() []Setting {
	return []Setting{
		{Flag: "credential", Key: keyCredentials, Group: GroupSecrets, Shape: List, userOnly: true,
			Usage: "let commands use a token that they never get, as `NAME@HOST[:PORT]` or GH_TOKEN@github; " +
				"$NAME is a placeholder, which the proxy replaces in requests to that host",
			field: onto(func(c *Config) *[]Credential { return &c.Bound }, parseCredential), redact: redactBinding},
		{Key: keyCredentialCommands, Group: GroupSecrets, Shape: List, userOnly: true, mapping: true,
			field: field{set: func(_ *Config, text string) error {
				if name, command, _ := strings.Cut(text, "="); !isName(name) || strings.TrimSpace(command) == "" {
					return errors.New("write a line such as `GH_TOKEN: gh auth token` under it")
				}
				return nil
			}},
			// A command may hold the token itself, as in `echo TOKEN`.
			redact: redactEnv},
	}
}

func parseCredential(text string) (Credential, error) {
	binding, err := egress.ParseBinding(text)
	if err != nil {
		return Credential{}, err
	}
	if _, set := os.LookupEnv(binding.Name); !set && isExportedValue(binding.Name) {
		return Credential{}, errors.New("that is a variable's value; write its name, without $")
	}
	_, hosts, _ := strings.Cut(text, "@")
	return Credential{Name: binding.Name, Hosts: strings.TrimSpace(hosts), Value: os.Getenv(binding.Name)}, nil
}

// redactBinding hides a value that is written with the name, or in its place.
func redactBinding(text string) string {
	at := strings.LastIndex(text, "@")
	if at < 0 || strings.Contains(text[:at], "=") {
		return redactEnv(text)
	}
	name, _, _ := strings.Cut(text, "@")
	return redactEnv(strings.TrimSpace(name)) + text[len(name):]
}

// findCredentialCommands gives a command to each credential whose variable is not set.
func (c *Config) findCredentialCommands() (problems []error) {
	commands := map[string]string{}
	for _, v := range c.values[keyCredentialCommands] {
		// Any other file may lie in a workspace, and no file there chooses what runs on the host.
		if !isUserFile(v.file) {
			problems = append(problems, fmt.Errorf("%s: %s runs on this machine, "+
				"so only your own config.yaml can set it; move it there", v.source, keyCredentialCommands))
			continue
		}
		name, command, _ := strings.Cut(v.text, "=")
		commands[name] = command
	}
	for i := range c.Bound {
		if credential := &c.Bound[i]; credential.Value == "" {
			credential.Command = commands[credential.Name]
		}
	}
	return problems
}

// CheckCredentials reports a credential that has no source. Only a command that starts a run needs them.
func (c *Config) CheckCredentials() error {
	i := slices.IndexFunc(c.Bound, func(b Credential) bool { return b.Value == "" && b.Command == "" })
	if i < 0 {
		return nil
	}
	return fmt.Errorf("the credential %s has no value; export that variable, "+
		"or give it a command under %s in your config.yaml", c.Bound[i].Name, keyCredentialCommands)
}
