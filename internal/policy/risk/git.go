package risk

import "strings"

func git(c call) {
	opts, rest := options(c.args, "-C -c --git-dir --work-tree --namespace --config-env")
	for _, setting := range values(opts, "-c --config-env") {
		c.raise(Medium, "-c can name programs to run")
		if _, code, ok := strings.Cut(setting.text, "=!"); ok {
			c.code(literal(code))
		}
	}
	if len(rest) == 0 {
		return
	}
	if !rest[0].known() {
		c.r.raiseAlone("git has a computed subcommand")
		return
	}
	if len(opts) > 0 {
		c.sc.stage.record("git", append([]word{literal("git")}, rest...))
	}
	c.name, c.args = "git/"+rest[0].text, rest[1:]
	c.apply()
}

// gitListing rates the subcommands that either list or change, depending on their arguments.
func gitListing(c call) {
	opts, rest := permuted(c.args, "")
	verb := ""
	if len(rest) > 0 {
		verb = rest[0].text
	}
	var reads bool
	switch c.name {
	case "git/branch", "git/tag":
		reads = (verb == "" || given(opts, "-l --list --contains --merged")) &&
			!given(opts, "-d -D -m -M -c -C -u "+
				"--delete --move --copy --set-upstream-to --unset-upstream --edit-description")
		if given(opts, "-d --delete") && given(opts, "-f --force") {
			c.raise(High, "deletes an unmerged branch")
		}
	case "git/config":
		reads = given(opts, "-l --list --get --get-all --get-regexp") || among("get list", verb)
	default:
		reads = among("list show get-url", verb) || verb == "" && c.name != "git/stash"
	}
	if !reads {
		c.raise(Medium, "changes the repository")
	}
}

func gitRefspecs(c call) {
	for _, a := range c.args {
		if strings.HasPrefix(a.text, "+") || strings.HasPrefix(a.text, ":") {
			c.raise(High, "rewrites the remote")
		}
	}
}
