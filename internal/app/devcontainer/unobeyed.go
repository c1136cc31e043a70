package devcontainer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// nameTheRest adds the Notes on all that is asked for and not done.
func (r *reader) nameTheRest(properties map[string]json.RawMessage) {
	var build, features map[string]json.RawMessage
	// What has another shape holds nothing to name.
	_ = json.Unmarshal(properties["build"], &build)
	for name, value := range build {
		properties["build."+name] = value
	}
	var never, unsupported []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		switch strings.Join(strings.Fields(string(properties[name])), "") {
		case "null", "false", `""`, "[]", "{}":
			continue
		}
		switch name {
		case "image", "build", "build.dockerfile", "build.context", "build.target", "build.args", "dockerFile",
			"context", "dockerComposeFile", "service", "runServices", "containerEnv", "remoteEnv", "containerUser",
			"remoteUser", "userEnvProbe", "workspaceFolder", "onCreateCommand", "updateContentCommand",
			"postCreateCommand", "postStartCommand":
		case "$schema", "name", "customizations", "settings", "extensions", "portsAttributes", "otherPortsAttributes",
			"shutdownAction", "waitFor", "overrideCommand", "init", "updateRemoteUserUID",
			"overrideFeatureInstallOrder":
			// These are for an editor, or ask for what nestbox does anyway.
		case "initializeCommand", "mounts", "workspaceMount", "runArgs", "privileged", "capAdd", "securityOpt",
			"build.options", "secrets":
			never = append(never, name)
		case "forwardPorts", "appPort":
			unsupported = append(unsupported, name+" (give --publish)")
		case "features":
			_ = json.Unmarshal(properties[name], &features)
			r.note("features are not supported, so install what you need of these with --setup",
				slices.Sorted(maps.Keys(features)))
		default:
			unsupported = append(unsupported, name)
		}
	}
	slices.Sort(r.unread)
	r.note("never obeyed, since they reach outside the sandbox", append(never, slices.Compact(r.unread)...))
	r.note("not supported", unsupported)
}

func (r *reader) note(what string, names []string) {
	const most = 30
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("%d more", len(names)-most))
	}
	if len(names) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s: %s: %s", r.name, what, strings.Join(names, ", ")))
	}
}
