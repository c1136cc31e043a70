package prompt

import (
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
)

// Service is a service from an image, which the user has listed.
type Service struct {
	Name, Image, Address string
	// Env is redacted. It holds the user and the password of a database.
	Env               []string
	PerCopy, OnDemand bool
}

func describeServices(services []Service) string {
	if len(services) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n# The user's services\nThese run in images of their own, and you reach them over TCP. " +
		"They keep no data from an earlier run, not even a\nresumed one. svc logs NAME shows their output. " +
		"You can start no other image.\n")
	for _, s := range services {
		state, sharing := "It is running.", "All agents share it."
		if s.OnDemand {
			state = "Start it with svc start " + s.Name + "."
		}
		if s.PerCopy {
			sharing = "Each private copy and each check gets a new one."
		}
		fmt.Fprintf(&text, "- %s (%s), at %s. %s %s", s.Name, s.Image, s.Address, state, sharing)
		var variables []string
		for _, entry := range s.Env {
			variables = append(variables, fmt.Sprintf("%q", truncate.Beginning(entry)))
		}
		if len(variables) > 0 {
			text.WriteString(" It was given " + truncate.List(variables) + ".")
		}
		text.WriteString("\n")
	}
	return text.String()
}
