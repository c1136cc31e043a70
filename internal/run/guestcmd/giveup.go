package guestcmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/nestbox/nestbox/internal/run/rpc"
)

const giveUpUsage = `usage: give_up REASON

Ends your task as failed, once this command is over. Say in REASON what you tried and what is in the way.
`

// maxReason is in bytes. As JSON it must fit in the frame.
const maxReason = 8 << 10

// GiveUp is the `give_up` command. It returns the exit code.
func GiveUp(args []string, stdout, stderr io.Writer) int {
	reason := strings.TrimSpace(strings.Join(args, " "))
	switch {
	case reason == "--help" || reason == "-h":
		_, _ = io.WriteString(stdout, giveUpUsage)
		return 0
	case reason == "" || len(reason) > maxReason:
		_, _ = fmt.Fprintf(stderr, "give_up: give a reason of at most %d KiB\n%s", maxReason>>10, giveUpUsage)
		return 2
	}
	answer := rpc.CallHost(rpc.GiveUp{Reason: reason})
	_, _ = fmt.Fprintf(stderr, "give_up: %s\n", answer.Error)
	return answer.Code
}
