package orchestrator

import (
	"strings"
	"testing"
)

func TestCredentialsThatCannotBeKeptOutAreRefused(t *testing.T) {
	bound := Credential{Name: "T", Hosts: "github", Value: "s3cret"}
	for want, options := range map[string]Options{
		"do not give it to --env or --secret too": {Env: []string{"T=other"}},
		"the variable URL holds the value":        {Env: []string{"URL=https://me:s3cret@a.test"}},
		"is given two values": {
			Secrets: Secrets{Credentials: []Credential{{Name: "T", Hosts: "npm", Value: "s3cret too"}}},
		},
		"only HOST[:PORT]":      {Secrets: Secrets{Credentials: []Credential{{Name: "U", Hosts: "https://a.test"}}}},
		"U: its value is empty": {Secrets: Secrets{Credentials: []Credential{{Name: "U", Hosts: "npm"}}}},
	} {
		options.Secrets.Credentials = append(options.Secrets.Credentials, bound)
		_, err := Start(t.Context(), options)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
