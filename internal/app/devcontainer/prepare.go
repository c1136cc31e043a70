package devcontainer

import (
	"fmt"
	"path"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
)

// These are the parts of the first set-up command, which runs as root in any POSIX shell.

// linkFolder lets scripts find the workspace where a devcontainer has it, unless the image has files there.
func linkFolder(folder, root string) string {
	if folder == root || strings.HasPrefix(root, folder+"/") || strings.HasPrefix(folder, root+"/") {
		return ""
	}
	return fmt.Sprintf("rmdir %s 2>/dev/null\n[ -e %[1]s ] || { mkdir -p %s && ln -sf %s %[1]s; } 2>/dev/null\n",
		quote(folder), quote(path.Dir(folder)), quote(root))
}

// probeShell opens the homes of root and of the user to whoever commands run as, and takes the variables that their
// shells' start-up files set. Those files often reset PATH, so they can only add to it.
func probeShell(user, probe string) string {
	homes := "/home/*"
	if name, _, _ := strings.Cut(user, ":"); name == "root" || name == "0" {
		homes = ""
	} else if name != "" {
		homes = fmt.Sprintf(`"$(grep -e ^%s: -e :x:%[1]s: /etc/passwd | cut -d: -f6)" /home/%[1]s`, quote(name))
	}
	script := "for home in /root " + homes + `; do
	[ -d "$home" ] && [ "$home" != ` + container.Home + ` ] && [ "$home" != "$last" ] || continue
	last=$home
	chmod a+rx "$home"
	[ -d "$home/.rustup" ] && export RUSTUP_HOME="${RUSTUP_HOME:-$home/.rustup}"
`
	flags := map[string]string{"loginInteractiveShell": "-lic", "loginShell": "-lc", "interactiveShell": "-ic"}[probe]
	if flags == "" {
		return script + "done\n"
	}
	return script + `	before=$PATH added=
	eval "$(HOME=$home "$SHELL" ` + flags + ` 'unset HOME PWD OLDPWD SHLVL PS1 USER LOGNAME TERM; export -p >&9' \
		9>&1 >/dev/null 2>&1 </dev/null)"
	IFS=:
	for dir in $PATH; do case :$before:$added in *:"$dir":*) ;; *) added=$added$dir: ;; esac; done
	unset IFS
	PATH=$added$before
done
`
}

// The directories that a create command which needs root finds first on its PATH.
const (
	// rootShims has a sudo that only runs its command: the image may have none, and root needs none. It lets chown
	// and chmod fail, since what they are given is often a mount, which is not there.
	rootShims = "/usr/local/lib/nestbox/as-root"
	// userShims has programs that do nothing, since the set-up has done their work.
	userShims = "/usr/local/lib/nestbox/as-user"
)

func installShims() string {
	const sudo = `#!/bin/sh
while case $1 in -u | -g) shift ;; -*) ;; *) false ;; esac; do shift; done
case $1 in chown | chgrp | chmod) "$@"; exit 0 ;; esac
exec env "$@"`
	const nothing = `#!/bin/sh
[ ! -p /dev/stdin ] || cat >/dev/null`
	return fmt.Sprintf(`mkdir -p %[1]s %[2]s || exit
echo %[3]s >%[1]s/sudo
for name in %[5]s; do echo %[4]s >%[2]s/$name; done
chmod 755 %[1]s/* %[2]s/*
`, rootShims, userShims, quote(sudo), quote(nothing), rootPrograms)
}
