// Package cli is the command line: it turns arguments into a run, and the run's end into an exit code.
package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/container/cachecopy"
	_ "github.com/nestbox/nestbox/internal/container/guest/takeover" // PID 1 never reaches Main.
	"github.com/nestbox/nestbox/internal/container/guestsetup"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/kube/relay"
	"github.com/nestbox/nestbox/internal/container/mountprobe"
	"github.com/nestbox/nestbox/internal/container/proof/witness"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/guestcmd"
	"github.com/nestbox/nestbox/internal/workspace/gitfilter"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
)

// Main runs nestbox, on the host or in one of its roles inside a container, and returns the exit code.
func Main(args []string) int {
	name := filepath.Base(args[0])
	switch {
	case name == protocol.CommandAgent && inContainer():
		return guestcmd.Agent(args[1:], os.Stdin, os.Stdout, os.Stderr)
	case name == protocol.CommandService && inContainer():
		return guestcmd.Service(args[1:], os.Stdout, os.Stderr)
	case name == protocol.CommandMCP && inContainer():
		return guestcmd.MCP(args[1:], os.Stdin, os.Stdout, os.Stderr)
	case name == protocol.CommandGiveUp && inContainer():
		return guestcmd.GiveUp(args[1:], os.Stdout, os.Stderr)
	case name == protocol.CommandViewImage && inContainer():
		return guestcmd.ViewImage(args[1:], os.Stdin, os.Stdout, os.Stderr)
	case (name == protocol.CommandApplyPatch || name == protocol.CommandApplyPatchAlias) && inContainer():
		return guestcmd.ApplyPatch(args[1:], os.Stdin, os.Stdout, os.Stderr)
	case len(args) == 2 && args[1] == protocol.ModeLoop:
		return exitCode(guestcmd.Subagent(context.Background()))
	case len(args) > 2 && args[1] == protocol.ModeCopy && inContainer():
		return exitCode(guestcopy.Main(args[2:], os.Stdin, os.Stdout))
	case len(args) == 4 && args[1] == protocol.ModeCache && inContainer():
		return exitCode(cachecopy.Main(args[2], args[3], os.Stdin, os.Stdout))
	case len(args) > 3 && args[1] == protocol.ModeService && inContainer():
		return guestcmd.Probed(args[2:], os.Stdout)
	case len(args) > 2 && args[1] == protocol.ModeProbe && inContainer():
		return exitCode(mountprobe.Print(os.Stdout, args[2:]))
	case len(args) > 2 && args[1] == protocol.ModeProof && inContainer():
		return exitCode(witness.Main(args[2:], os.Stdout))
	case len(args) > 3 && args[1] == protocol.ModeSetup && inContainer():
		return exitCode(guestsetup.Main(args[2:], os.Stdout))
	case len(args) > 2 && args[1] == protocol.ModeFilter && inContainer():
		return exitCode(gitfilter.Main(args[2:], os.Stdin, os.Stdout, os.Stderr))
	case len(args) > 1 && args[1] == relay.Mode && relay.InWorker():
		return exitCode(relay.Main(args[2:], os.Stdin, os.Stdout))
	}
	image.SelfIsGuest = true
	signals := watchSignals()
	defer signals.stop()
	return exitCode(runApp(signals, args[1:]))
}

func inContainer() bool {
	_, err := os.Stat(protocol.GuestPath)
	return err == nil
}
