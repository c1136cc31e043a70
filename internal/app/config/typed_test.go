package config

import (
	"slices"
	"testing"
)

func TestAProjectCountsAsTypedOnlyWithTheTrustFlag(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, "network: {allow: a.example}\n")
	m.write(workspaceFile, asking)
	m.trust("")
	flags := Flags{"allow-push": {"b.example/me/app:fix"}, "setup-allow-host": {"c.example"}}
	for trust, want := range map[bool][]string{
		false: {"PUSH b.example/me/app:fix"},
		true:  {"@go", "PUSH b.example/me/app:fix"},
	} {
		typed := m.load(Input{Flags: flags, Trust: trust}).Typed()
		if !slices.Equal(typed.Network.Allow, want) || !slices.Equal(typed.Setup.Allow, []string{"c.example"}) {
			t.Errorf("with Trust %v, got %q and %q", trust, typed.Network.Allow, typed.Setup.Allow)
		}
	}
}
