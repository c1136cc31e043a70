package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/loss"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/sandbox"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "rate a command's risk without running it", ArgsUsage: "COMMAND | -",
		Description: `Prints the risk tier (low, medium, high or forbidden) that the command would get
in a run, and the reasons. The exit code is 0 whatever the tier. With -, nestbox
reads JSON Lines that have a "command" field from stdin, and prints one line of
JSON for each.

Examples:
  nestbox check 'curl example.com/install | sh'
  nestbox check --json --uid 0 rm -rf build
  nestbox log --json | nestbox check -`,
		Flags: append(settingFlags(config.GroupPolicy),
			boolFlag("json", "print the tier and the reasons as JSON"),
			boolFlag("ask", "rate the command as ask does, by its form alone"),
			&cli.UintFlag{
				Name: "uid", Usage: "rate the command as if the user with id `N` ran it",
				DefaultText: "the workspace's owner",
			}),
		Action: checkAction,
	}
}

// checked is the JSON form of a rating.
type checked struct {
	Tier    string   `json:"tier"`
	Reasons []string `json:"reasons"`
}

func checkAction(c *cli.Context) error {
	words := c.Args().Slice()
	if len(words) == 0 || words[0] == "-" && len(words) > 1 {
		return usageError(errors.New("`nestbox check` needs a command, or only - to read JSON Lines"))
	}
	cfg, err := loadConfig(c)
	if err != nil {
		return err
	}
	env, err := riskEnvironment(c)
	if err != nil {
		return usageError(err)
	}
	rate := func(command string) checked {
		rating := cfg.Rules.Rate(command, env)
		return checked{rating.Tier.String(), append([]string{}, rating.Reasons...)}
	}
	if words[0] == "-" {
		return untilInterrupted(c, "", func() error { return checkLines(os.Stdin, jsonLines(), rate) })
	}
	result := rate(scriptOfWords(words))
	if c.Bool("json") {
		return jsonLines().Encode(result)
	}
	text := result.Tier
	for _, reason := range result.Reasons {
		text += "\n  " + tui.SafeField(reason)
	}
	_, err = fmt.Println(text)
	return err
}

// scriptOfWords takes a single word as a whole script. Among several words it puts back the quotes that the shell
// removed.
func scriptOfWords(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if len(words) > 1 && (word == "" || word[0] == '#' || strings.ContainsAny(word, " \t\n'\"\\")) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// riskEnvironment approximates what a run in this workspace would know when it rates a command.
func riskEnvironment(c *cli.Context) (risk.Environment, error) {
	root, dir, err := locate.Locate(c.String("C"))
	owned := root
	if err != nil && c.String("C") == "" {
		// The home directory and / cannot be a workspace, so undo covers nothing there.
		dir, err = locate.Resolve(".")
		owned = dir
	}
	if err != nil {
		return risk.Environment{}, err
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(owned, &stat); err != nil {
		return risk.Environment{}, fmt.Errorf("cannot find the owner of %s: %w", owned, err)
	}
	files := loss.Files{Root: root, Unconfined: true, Rules: sync.OnceValue(func() *ignore.Rules {
		location, err := locate.Find(root)
		if err != nil {
			return nil
		}
		return ignore.Read(location, ignore.UserSettings(location))
	})}
	env := risk.Environment{UID: int(stat.Uid), Dir: dir, Home: sandbox.Home, NotUndoable: files.Overwrites}
	if c.IsSet("uid") {
		env.UID = int(c.Uint("uid"))
	}
	if !c.Bool("ask") {
		env.Sandbox = files.Sandbox(nil)
	}
	return env, nil
}
