// Package recipe knows how to start other makers' agents in the sandbox: where they are installed, which API they
// speak, and which settings point them at the model gateway.
package recipe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/orchestrator"
)

// Recipe is one agent.
type Recipe struct {
	// Name is that of its command, and Package that of its npm package.
	Name, Package string
	// api is the only one that it speaks, or "".
	api model.API
	// settings returns what points it at the gateway to a model.
	settings func(model.Config) settings
}

// settings are an agent's, inside the sandbox.
type settings struct {
	// stateVariable names the directory of its settings and sessions, and stateLink is the path below $HOME at which
	// an agent without such a variable expects that.
	stateVariable, stateLink string
	// files are written there at each start, and firstFiles only where they are missing, since the agent adds to them.
	files, firstFiles map[string]string
	env               map[string]string
	unset             []string
}

// Names lists the agents.
func Names() (names []string) {
	for _, r := range all() {
		names = append(names, r.Name)
	}
	return names
}

// ByName returns the recipe of a command.
func ByName(name string) (Recipe, bool) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Recipe{}, false
	}
	return all()[i], true
}

// CheckProvider returns an error if the provider is known to lack the agent's API.
func (r Recipe) CheckProvider(config model.Config) error {
	if err := config.CheckAPI(r.api); err != nil {
		return fmt.Errorf("%s cannot work with this model: %w", r.Name, err)
	}
	return nil
}

// Program returns the launcher that starts the agent with its settings. It runs what is installed on this machine, or
// else what the image has. Nothing in the workspace can choose what is mounted for it.
func (r Recipe) Program(config model.Config, workspace string) (_ orchestrator.Program, installed bool) {
	found, installed := hostroot.FindProgram(workspace, r.Name)
	script := r.settings(config.FittedTo(config.Model)).script(r.Name) + r.start(found.Argv)
	return orchestrator.Program{Name: r.Name, Script: script, Needs: found.Binds}, installed
}

// script returns the start of a launcher. The agent's state is in the workspace's cache, which outlasts the run.
func (s settings) script(name string) string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	line("#!/bin/sh\nset -e\nstate=$HOME/.cache/agents/%s\n"+`mkdir -p "$state"`, name)
	// Tasks that share the cache start at the same moment.
	line(`write() { new=$(mktemp "$state/.newXXXXXX"); printf '%%s\n' "$2" >"$new"; mv -f "$new" "$state/$1"; }`)
	for _, file := range slices.Sorted(maps.Keys(s.files)) {
		line("write %s %s", file, quote(s.files[file]))
	}
	for _, file := range slices.Sorted(maps.Keys(s.firstFiles)) {
		line(`[ -s "$state/%s" ] || write %[1]s %s`, file, quote(s.firstFiles[file]))
	}
	if s.stateVariable != "" {
		line(`export %s="$state"`, s.stateVariable)
	} else {
		line(`link=$HOME/%s; mkdir -p "${link%%/*}"; [ -e "$link" ] || ln -sfn "$state" "$link"`, s.stateLink)
	}
	for _, variable := range slices.Sorted(maps.Keys(s.env)) {
		// The user's --env comes first.
		line(`[ "${%s+set}" ] || export %[1]s=%s`, variable, quote(s.env[variable]))
	}
	for _, variable := range s.unset {
		line("unset %s", variable)
	}
	return out.String()
}

// start returns the end of a launcher. argv runs the agent that is installed on this machine, or is empty.
func (r Recipe) start(argv []string) string {
	var out strings.Builder
	if len(argv) > 0 {
		words := make([]string, len(argv))
		for i, word := range argv {
			words[i] = quote(word)
		}
		// A remote engine has no mounts.
		fmt.Fprintf(&out, "[ ! -e %s ] || exec %s \"$@\"\n", words[len(words)-1], strings.Join(words, " "))
	}
	missing := fmt.Sprintf("nestbox: the image has no %s, and this machine has none that can be mounted; "+
		"give an --image in which `npm install -g %s` has run", r.Name, r.Package)
	fmt.Fprintf(&out, `program=$(PATH=${PATH#*"${0%%/*}":}; command -v %s) || { echo %s >&2; exit 127; }`+"\n",
		r.Name, quote(missing))
	return out.String() + `exec "$program" "$@"` + "\n"
}

// quote returns one word of a POSIX shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Mention is an agent that a script may start.
type Mention struct {
	Recipe
	// Certain is set if its name is that of a command. Otherwise it is an argument, as after `timeout`.
	Certain bool
}

// MentionedIn returns the agents whose names are whole words of the shell scripts.
func MentionedIn(scripts []string) (mentions []Mention) {
	certain, parser := map[string]bool{}, syntax.NewParser()
	for _, script := range scripts {
		file, err := parser.Parse(strings.NewReader(script), "")
		if err != nil {
			// Its task will say what is wrong with it.
			continue
		}
		for node := range syntax.Preorder(file) {
			if call, ok := node.(*syntax.CallExpr); ok {
				for i, word := range call.Args {
					certain[word.Lit()] = certain[word.Lit()] || i == 0
				}
			}
		}
	}
	for _, r := range all() {
		if isCommand, mentioned := certain[r.Name]; mentioned {
			mentions = append(mentions, Mention{r, isCommand})
		}
	}
	return mentions
}
