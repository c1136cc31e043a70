package image

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestGitIdentity(t *testing.T) {
	const both = "\tname = \"Zoë \\\"Z\\\"\"\n\temail = \"z@example.com\"\n"
	const user = "[User]\n Name = old\n name = Zoë \\\"Z\\\" # comment\n\temail = \"z@example.com\"\n" +
		"\tsigningkey = secret\n"
	workspace := t.TempDir()
	if err := os.WriteFile(workspace+"/git", []byte("#!/bin/sh\necho user.name planted\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", workspace+":"+os.Getenv("PATH"))
	for file, want := range map[string]string{
		"": "", user: both, strings.ReplaceAll(user, "\n", "\r\n"): both,
		"\ufeff" + user: both, "[include]\npath = other\n": both,
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("XDG_CONFIG_HOME", "")
		err := errors.Join(
			os.WriteFile(home+"/.gitconfig", []byte(file), 0o600), os.WriteFile(home+"/other", []byte(user), 0o600),
		)
		if err != nil {
			t.Fatal(err)
		}
		if _, got, _ := strings.Cut(GitIdentity(t.Context(), workspace), "[user]\n"); got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}
