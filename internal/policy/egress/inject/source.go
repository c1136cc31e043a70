package inject

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
	"unicode"

	"github.com/nestbox/nestbox/internal/base/hostpath"
	"github.com/nestbox/nestbox/internal/base/truncate"
)

const (
	// shortestValue is the least that can be scrubbed without mangling ordinary replies.
	shortestValue = 4
	longestValue  = 16 << 10
	// commandTimeout leaves time to unlock a password manager.
	commandTimeout = 2 * time.Minute
)

// Source says where the value of a credential comes from.
type Source struct {
	// Name is that of the environment variable which holds the placeholder.
	Name  string
	Value string
	// Command prints the value, if Value is empty. sh runs it on the host.
	Command string
}

// read returns the value. No error quotes it, or anything else that the command has printed. The command finds no
// program in the writable directories.
func (s Source) read(ctx context.Context, writable []string) (string, error) {
	value, subject := s.Value, "its value"
	if value == "" && s.Command != "" {
		var err error
		if value, err = run(ctx, s.Command, hostpath.Outside(writable...)); err != nil {
			return "", fmt.Errorf("the credential %s: its command failed (%w); run the command yourself to see why",
				s.Name, err)
		}
		subject = "the output of its command"
	}
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	var problem string
	switch {
	case value == "":
		problem = "is empty; log in again, or export the token"
	case len(value) < shortestValue:
		problem = fmt.Sprintf("has under %d characters, too few to scrub from replies", shortestValue)
	case len(value) > longestValue:
		problem = fmt.Sprintf("is over the limit of %d KiB; give only the token", longestValue>>10)
	case strings.ContainsFunc(value, unicode.IsControl):
		problem = "has several lines or a control character, which no header can hold; give only the token"
	default:
		return value, nil
	}
	return "", fmt.Errorf("the credential %s: %s %s", s.Name, subject, problem)
}

func run(ctx context.Context, script, path string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, fmt.Errorf("no result in %s", commandTimeout))
	defer cancel()
	output := truncate.New(2 * longestValue)
	command := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	// In the workspace, a program could read settings there, and run what they name.
	command.Dir, command.Stdout, command.WaitDelay = "/", output, time.Second
	command.Env = append(command.Environ(), "PATH="+path)
	switch err := command.Run(); {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	// An agent that the command has started may keep its stdout open.
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", err
	}
	return output.String(), nil
}
