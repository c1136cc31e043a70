package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const credentialsFile = "security:\n  credentials: [A@github, \"B@b.test, c.test\"]\n" +
	"  credential_commands:\n    A: gh auth token\n    B: echo s3cret\n"

func TestACredentialsVariableComesBeforeItsCommand(t *testing.T) {
	m := newMachine(t)
	m.setenv("A=s3cret-of-a")
	for name, text := range asSaved(credentialsFile) {
		m.write(m.userFile, text)
		c := m.load(Input{Flags: Flags{"credential": {"C@npm"}}})
		want := []Credential{
			{"A", "github", "s3cret-of-a", ""}, {"B", "b.test, c.test", "", "echo s3cret"}, {"C", "npm", "", ""},
		}
		if !slices.Equal(c.Bound, want) || strings.Contains(fmt.Sprint(c.InForce()), "s3cret") {
			t.Errorf("%s gives %q, shown as %q", name, c.Bound, c.InForce())
		}
		m.contains(fmt.Sprint(c.CheckCredentials()), "the credential C has no value", keyCredentialCommands)
	}
}

func TestNoWorkspaceBindsACredentialOrNamesItsCommand(t *testing.T) {
	m := newMachine(t)
	m.write(workspaceFile, credentialsFile)
	if c := m.load(Input{Trust: true}); len(c.Bound) > 0 || len(c.Warnings) == 0 {
		t.Errorf("got %q, and the warnings %q", c.Bound, c.Warnings)
	}
	m.contains(m.refusal(Input{File: workspaceFile}), keyCredentials, keyCredentialCommands)
	m.write("other.yaml", credentialsFile)
	m.contains(m.refusal(Input{File: "other.yaml"}), "only your own config.yaml can set it")
}

func TestATokenInTheWrongPlaceIsNotShown(t *testing.T) {
	m := newMachine(t)
	m.setenv("A=ghp_s3cret")
	for text, want := range map[string]string{
		"ghp_s3cret@github": "write its name, without $", "ghp_s3cret": "write NAME@HOST",
		"B=s3cret@github": "export the variable", "s3cret-1@github": "before the @", "A@gihub": "Did you mean github?",
	} {
		got := m.refusal(Input{Flags: Flags{"credential": {text}}})
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
