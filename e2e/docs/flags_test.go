package docs

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// commandLine maps each of nestbox's commands to its flags. The command "-" is nestbox without one.
type commandLine map[string][]string

var (
	completionLine = regexp.MustCompile(`(?m)^complete -c nestbox -n '__nestbox_in (\S+)'([^'\n]*)`)
	completionFlag = regexp.MustCompile(` -([ls]) (\S+)`)
	dashes         = map[string]string{"l": "--", "s": "-"}
)

// readCommandLine reads the fish completion script, which has a line for every flag of every command.
func readCommandLine(t *testing.T) commandLine {
	script, err := exec.Command("go", "run", root, "completion", "fish").Output()
	check(t, err)
	commands := commandLine{}
	for _, line := range completionLine.FindAllStringSubmatch(string(script), -1) {
		name := line[1]
		if commands[name] == nil {
			commands[name] = []string{"--help"}
		}
		for _, flag := range completionFlag.FindAllStringSubmatch(line[2], -1) {
			commands[name] = append(commands[name], dashes[flag[1]]+flag[2])
		}
	}
	if !slices.Contains(commands["run"], "--model") {
		t.Fatalf("found no flags in the completion script:\n%s", script)
	}
	return commands
}

var (
	flagName    = regexp.MustCompile(`^(--[a-z][a-z-]*|-[A-Za-z]\b)`)
	commandName = regexp.MustCompile(`^[a-z]+$`)
)

func TestPagesNameCommandsAndFlagsThatExist(t *testing.T) {
	commands := readCommandLine(t)
	known := slices.Clone(flagsOfOtherPrograms)
	for _, flags := range commands {
		known = append(known, flags...)
	}
	var mentioned []string
	for _, p := range allPages(t) {
		for _, span := range p.spans {
			if flag := flagName.FindString(span); strings.HasPrefix(flag, "--") && !slices.Contains(known, flag) {
				t.Errorf("%s: there is no flag %s", p.path, flag)
			}
		}
		for _, script := range p.shellCode() {
			calls, err := nestboxCalls(script)
			if err != nil {
				t.Errorf("%s: cannot parse %q: %v", p.path, script, err)
			}
			for _, args := range calls {
				if word := commands.firstUnknown(args); word != "" {
					t.Errorf("%s: nestbox does not know %s in %q", p.path, word, args)
				}
			}
		}
		mentioned = append(mentioned, anyFlag.FindAllString(strings.Join(p.code(), " "), -1)...)
	}
	for flag := range commands.longFlags() {
		if !slices.Contains(mentioned, flag) {
			t.Errorf("no page mentions %s", flag)
		}
	}
}

// flagsOfOtherPrograms belong to Chromium, agent, svc and scripts/test.
var flagsOfOtherPrograms = []string{
	"--no-sandbox", "--private", "--no-merge", "--no-network", "--port", "--suite", "--on",
}

var anyFlag = regexp.MustCompile(`--[a-z][a-z-]*`)

func (c commandLine) longFlags() map[string]bool {
	long := map[string]bool{}
	for _, flags := range c {
		for _, flag := range anyFlag.FindAllString(strings.Join(flags, " "), -1) {
			long[flag] = true
		}
	}
	return long
}

// firstUnknown returns the first of nestbox's arguments that is not a command, or not a flag of its command.
func (c commandLine) firstUnknown(args []string) string {
	flags := c["-"]
	if len(args) > 0 && commandName.MatchString(args[0]) {
		flags = c[args[0]]
		if flags == nil {
			return args[0]
		}
	}
	for _, arg := range args {
		// What follows is another program's.
		if arg == "--" || args[0] == "with" && slices.Contains([]string{"claude", "codex", "opencode"}, arg) {
			break
		}
		if flag := flagName.FindString(arg); flag != "" && !slices.Contains(flags, flag) {
			return flag
		}
	}
	return ""
}

// shellCode returns the shell blocks, the commands of console blocks, and the code spans that call nestbox.
func (p *page) shellCode() []string {
	var scripts []string
	for _, span := range p.spans {
		if strings.HasPrefix(span, "nestbox ") || strings.Contains(span, "| nestbox ") {
			scripts = append(scripts, span)
		}
	}
	for _, b := range p.blocks {
		switch b.language {
		case "sh":
			scripts = append(scripts, b.text)
		case "console":
			for _, step := range b.steps() {
				scripts = append(scripts, step.command)
			}
		}
	}
	return scripts
}

// nestboxCalls returns the arguments of each call of nestbox in a script. A quoted argument is empty.
func nestboxCalls(script string) ([][]string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	var calls [][]string
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "nestbox" {
			var args []string
			for _, word := range call.Args[1:] {
				args = append(args, word.Lit())
			}
			calls = append(calls, args)
		}
	}
	return calls, nil
}
