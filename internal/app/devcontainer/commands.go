package devcontainer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/app/detect"
)

// command is a shell's script, or a program with its arguments.
type command struct {
	script string
	argv   []string
}

func (c *command) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, &c.argv)
	}
	return json.Unmarshal(data, &c.script)
}

// commands are one command, or an object of several. Those run one after the other, in the order of their names.
type commands []command

func (all *commands) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		*all = commands{{}}
		return json.Unmarshal(data, &(*all)[0])
	}
	var named map[string]command
	err := json.Unmarshal(data, &named)
	*all = nil
	for _, name := range slices.Sorted(maps.Keys(named)) {
		*all = append(*all, named[name])
	}
	return err
}

// scripts shows the commands of a property, and returns them for a shell.
func (r *reader) scripts(property string, all commands) (scripts []string) {
	for _, c := range all {
		words := []string{r.script(c.script)}
		for _, arg := range c.argv {
			words = append(words, r.substitute(arg, asWord))
		}
		if script := strings.TrimSpace(strings.Join(words, " ")); script != "" {
			r.show(property, script)
			scripts = append(scripts, script)
		}
	}
	return scripts
}

func (r *reader) addCommands(f file) {
	containerEnv, remoteEnv := r.exports("containerEnv", f.ContainerEnv), r.exports("remoteEnv", f.RemoteEnv)
	create := slices.Concat(r.scripts("onCreateCommand", f.OnCreateCommand),
		r.scripts("updateContentCommand", f.UpdateContentCommand), r.scripts("postCreateCommand", f.PostCreateCommand))
	needsShims := false
	for _, script := range create {
		needsShims = r.addCreate(script) || needsShims
	}
	if create != nil {
		for _, part := range detect.Parts(r.root) {
			r.Hosts = append(r.Hosts, part.Hosts...)
		}
	}
	slices.Sort(r.Hosts)
	r.Hosts = slices.Compact(r.Hosts)
	if r.Hosts != nil {
		r.show("hosts for the create commands", strings.Join(r.Hosts, " "))
	}
	for _, script := range r.scripts("postStartCommand", f.PostStartCommand) {
		r.addStart(script)
	}
	first := "# Prepare the devcontainer\n" + linkFolder(r.folder, r.root) + containerEnv +
		probeShell(r.User, cmp.Or(f.UserEnvProbe, "loginInteractiveShell")) + remoteEnv
	if needsShims {
		first += installShims()
	}
	r.Setup = slices.Insert(r.Setup, 0, first)
}

// exports returns a script that sets variables. Each value sees the variables as they were before any of them.
func (r *reader) exports(property string, env map[string]*scalar) string {
	var set, unset string
	var odd []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch value := env[name]; {
		case !isName(name):
			odd = append(odd, fmt.Sprintf("%.40q", name))
		case value == nil:
			unset += "unset " + name + "\n"
			r.show(property, "no "+name)
		default:
			assignment := name + "=" + r.substitute(string(*value), asWord)
			set += " " + assignment
			r.show(property, assignment)
		}
	}
	if set != "" {
		set = "export" + set + "\n"
	}
	r.note("a shell can set no variables with these names of "+property, odd)
	return set + unset
}

// addCreate gives a create command to the phases that can do its work. No one phase can both change the system and
// write the workspace, so a command that needs root runs as set-up, and again as install without those parts.
func (r *reader) addCreate(script string) (needsRoot bool) {
	found := r.inspect(script)
	for _, program := range found.programs {
		r.Hosts = append(r.Hosts, detect.HostsOf(program)...)
	}
	if !found.needsRoot {
		r.Install = append(r.Install, r.enclose("", script))
		return false
	}
	r.Setup = append(r.Setup, r.enclose(rootShims, found.asRoot))
	r.show("as root, in the set-up", found.asRoot)
	if found.asUser != "" {
		r.Install = append(r.Install, r.enclose(userShims, found.asUser))
	}
	return true
}

// addStart keeps what a start command leaves in the background alive, as a service.
func (r *reader) addStart(script string) {
	found := r.inspect(script)
	if found.needsRoot {
		r.note("no command of a run is root, so this of postStartCommand is left out", found.rootParts)
		script = found.asUser
	}
	if found.inBackground {
		script = fmt.Sprintf("svc start devcontainer-%d -- sh -c %s", len(r.Start)+1, quote(script+"\nwait"))
	}
	if script != "" {
		r.Start = append(r.Start, r.enclose("", script))
	}
}

// enclose runs a script in the directory for commands. Its variables end with it, as they would in a devcontainer.
func (r *reader) enclose(shims, script string) string {
	if r.dir != r.root {
		script = "cd " + quote("."+strings.TrimPrefix(r.dir, r.root)) + " || exit; " + script
	}
	if shims != "" {
		script = "PATH=" + shims + ":$PATH; " + script
	}
	// A comment, a here-document or a final backslash would swallow a parenthesis on its line.
	if strings.ContainsAny(script, "#\n\\") {
		script += "\n"
	}
	return "( " + script + " )"
}
