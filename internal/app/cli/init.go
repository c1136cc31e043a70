package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/detect"
	"github.com/nestbox/nestbox/internal/app/devcontainer"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Usage: "write a nestbox.yaml that installs this project's dependencies and runs its tests",
		Flags: slices.Concat(settingFlags(config.GroupSandbox, config.GroupLimits), []cli.Flag{
			boolFlag("test", "then run the tests, as \"nestbox exec --test\" does; an existing file is kept"),
			boolFlag("print", "print the file instead of writing it"), noStdinFlag(),
		}),
		Description: `It knows Go, Node.js, Python, Rust, Java and Ruby, and uses a devcontainer if
the project has one. It runs nothing of the project's, and never overwrites a
file. What the file asks for takes effect once you trust it. --image goes into
the file, and the sandbox's other flags are for --test.

Examples:
  nestbox init
  nestbox init --test
  nestbox init --print --image node:22`,
		Action: initAction,
	}
}

func initAction(c *cli.Context) error {
	if err := errors.Join(noArguments(c), checkWorkspaceFlag(c)); err != nil {
		return err
	}
	if c.Bool("print") && c.Bool("test") {
		return usageError(errors.New("--test needs the file, which --print does not write; leave one out"))
	}
	root, _, err := locate.Locate(c.String("C"))
	if err != nil {
		return usageError(err)
	}
	path := filepath.Join(root, "nestbox.yaml")
	switch _, missing := os.Lstat(path); {
	case c.Bool("print") || errors.Is(missing, fs.ErrNotExist):
		err = writeProposal(c, root, path)
	case !c.Bool("test"):
		err = fmt.Errorf("%s is there already; `nestbox init --print` shows what would be in a new one", path)
	}
	if err != nil {
		return usageError(err)
	} else if !c.Bool("test") {
		return nil
	}
	return execError(execAction(c))
}

func writeProposal(c *cli.Context, root, path string) error {
	proposal, err := propose(root, c.String("image"))
	if err != nil {
		return err
	}
	if c.Bool("print") {
		_, err := fmt.Print(tui.Safe(proposal.YAML()))
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(proposal.YAML())
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	switch {
	case c.Bool("test"):
		say("wrote " + path)
	case proposal.Test == "":
		say("wrote " + path + ":\n" + proposal.YAML() + "No tests were found; write their command as test_command.")
	default:
		say("wrote " + path + ":\n" + proposal.YAML() + "To trust it and run the tests: nestbox exec --test")
	}
	return nil
}

// propose leaves the toolchains to an image that the user or the project has chosen.
func propose(root, image string) (detect.Proposal, error) {
	has := func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil && runtime.GOOS == "linux"
	}
	found := devcontainer.Find(root)
	if image == "" && len(found) == 1 {
		image = "devcontainer"
	} else if image == "" && len(found) > 1 {
		image = found[0]
	}
	machine := detect.Machine{Has: has, CanInstall: has("apt-get")}
	if image == "toolbox" {
		machine = detect.Machine{Has: func(string) bool { return false }, CanInstall: true}
	} else if image != "" && image != "host" {
		machine.Has = func(string) bool { return true }
	}
	proposal := detect.Propose(detect.Parts(root), machine)
	if image != "" {
		proposal.Image = image
	}
	if len(found) > 0 && (image == "devcontainer" || image == found[0]) {
		// The run reports a file that cannot be read.
		own, _ := devcontainer.Read(root, found[0])
		proposal.Install = slices.DeleteFunc(proposal.Install, func(command string) bool {
			return strings.Contains(strings.Join(own.Install, "\n"), command)
		})
	}
	if len(proposal.Parts) == 0 && image == "" {
		return proposal, fmt.Errorf("found no Go, Node.js, Python, Rust, Java or Ruby project in %s, nor a "+
			"devcontainer or a Makefile with tests; give --image for a file to start from, or -C another directory",
			root)
	}
	return proposal, nil
}

// testCommand returns the arguments that run the project's tests.
func testCommand(c *cli.Context, cfg *config.Config) ([]string, error) {
	if c.Args().Present() {
		return nil, errors.New("--test runs the project's own command; leave out either it or COMMAND")
	} else if cfg.TestCommand == "" {
		return nil, errors.New("no test command is in force; `nestbox init` writes one in nestbox.yaml, " +
			"as setup.test_command, and it takes effect once you trust that file")
	}
	root, _, err := locate.Locate(c.String("C"))
	// $SHELL is the one that runs an agent's commands.
	return []string{"sh", "-c", `cd "$1" && exec "$SHELL" -c "$2"`, "test", root, cfg.TestCommand}, err
}
