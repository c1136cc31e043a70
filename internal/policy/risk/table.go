package risk

// programs is the table. A program that it does not name is medium.
func programs() []rule {
	return []rule{
		{names: `ls dir cat tac head tail wc grep egrep fgrep zgrep zcat bzcat xzcat rg ag cut tr paste join comm diff
			cmp nl rev fold fmt column expand unexpand pr od hexdump strings stat file du df tree pwd basename dirname
			realpath readlink which whereis type whoami id groups uname hostname arch nproc date cal uptime free ps
			pgrep pstree top lsof lsblk lscpu netstat who w users printenv locale tty seq expr bc sleep yes jq base64
			base32 md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cksum sort shuf numfmt getconf less more
			true false : test [ read readarray mapfile set unset shopt shift export declare local readonly exit return
			break continue wait jobs dirs umask ulimit getopts help agent give_up view_image`, tier: Low},
		{names: "cd pushd popd", tier: Low, check: cd},
		{names: "echo printf", tier: Low, check: echo},
		{names: "cat", tier: Low, check: cat},
		{names: "tee", tier: Low, check: tee},
		{names: "sed gsed", tier: Low, check: sed},
		{names: "awk gawk mawk nawk", tier: Low, check: awk},
		{names: "find", tier: Low, check: find},
		{names: "fd fdfind", tier: Low, check: fd},
		{names: "uniq xxd", tier: Low, check: secondOperand},
		{names: "git", tier: Low, check: git},

		{names: "sort shuf tree less", flags: "-o --output", tier: Medium, why: "writes a file"},
		{names: "sort rg ag", flags: "--compress-program --pre --pager --hostname-bin",
			tier: Medium, why: "runs another program"},
		{names: "date", flags: "--set", tier: Medium, why: "sets the clock"},
		{names: "date", verbs: "-s", tier: Medium, why: "sets the clock"},
		{names: "file", flags: "-C --compile", tier: Medium, why: "writes a file"},
		{names: "rm unlink", tier: Medium, why: "deletes files", check: rm},
		{names: "mv cp ln mkdir rmdir touch install patch rsync truncate", tier: Medium, why: "changes files"},
		{names: "apply_patch applypatch", tier: Medium, why: "changes files", check: applyPatch},
		{names: "chmod chown chgrp setfacl chattr", tier: Medium, why: "changes permissions", check: permissions},
		{names: "pip npm yarn pnpm apt apt-get go cargo make pytest", tier: Medium, why: "builds, tests or installs"},
		{names: "curl wget fetch aria2c http https nc ncat", tier: Medium, why: "uses the network",
			check: func(c call) { c.r.downloads++ }},
		{names: "python pypy perl ruby node nodejs php lua deno bun Rscript pwsh",
			tier: Medium, why: "runs a program", check: interpreter},
		{names: "svc", verbs: "stop", tier: Medium, why: "stops a service of the sandbox"},
		{names: "mcp", tier: Medium, why: "uses an MCP server"},
		{names: "systemctl service", tier: Medium, why: "manages services"},

		{names: "dd", check: dd},
		{names: "shred", tier: High, why: "destroys files"},
		{names: "rsync", flags: "--delete --delete-before --delete-during --delete-after --delete-excluded",
			tier: High, why: "deletes files in bulk"},
		{names: "crontab", flags: "-r", tier: High, why: "deletes every scheduled job"},
		{names: "iptables ip6tables nft ufw userdel groupdel passwd chpasswd",
			tier: High, why: "changes who has access"},
		{names: "systemctl service", verbs: "restart", tier: High, why: "interrupts a service"},
		{names: "docker podman kubectl terraform", verbs: "prune delete destroy",
			tier: High, why: "destroys resources"},

		{names: "sudo sudoedit doas su pkexec runuser", tier: Forbidden, why: "runs as another user"},
		{names: "mkfs mke2fs mkswap wipefs fdisk sfdisk parted blkdiscard", tier: Forbidden, why: "can erase a disk"},
		{names: "shutdown reboot halt poweroff telinit", tier: Forbidden, why: "stops the machine"},
		{names: "systemctl service", verbs: "stop disable mask kill isolate halt poweroff reboot",
			tier: Forbidden, why: "stops a service"},

		// These are as risky as what they run. wrapper takes the flags that have a value, and how many operands
		// come before the command.
		{names: "sh bash dash ash zsh ksh mksh fish csh tcsh", check: shell},
		{names: "source .", check: func(c call) { c.scriptFile(c.args, true) }},
		{names: "eval", check: func(c call) { c.code(join(trim(c.args, "--"))) }},
		{names: "trap", check: trap},
		{names: "alias", check: alias},
		{names: "env", check: envCommand},
		{names: "svc", check: service},
		{names: "xargs", check: xargs},
		{names: "watch", check: watch},
		{names: "parallel", tier: Medium, why: "runs other programs", check: watch},
		{names: "command", check: commandBuiltin},
		{names: "builtin busybox toybox nohup setsid unbuffer", check: wrapper("", 0)},
		{names: "exec", check: wrapper("-a", 0)},
		{names: "nice ionice", check: wrapper("-n -c --adjustment --class --classdata", 0)},
		{names: "stdbuf", check: wrapper("-i -o -e --input --output --error", 0)},
		{names: "time", check: wrapper("-f -o --format --output", 0)},
		{names: "timeout", check: wrapper("-s -k --signal --kill-after", 1)},
		{names: "taskset chrt", check: wrapper("", 1)},
		{names: "flock chroot", tier: Medium, why: "may change files", check: wrapper("-w -E --timeout --userspec", 1)},
		{names: "strace ltrace", tier: Medium, why: "traces a program", check: wrapper("-e -o -p -s -u", 0)},
		{names: "sudo doas pkexec", check: wrapper("-u -g -p -C -D --user --group", 0)},
		{names: "su runuser flock script", tier: Medium, why: "runs another program", check: commandFlag},
		{names: "uv poetry pipenv conda bundle", tier: Medium, why: "builds, tests or installs", check: runner},
	}
}

// gitCommands names git's subcommands with a slash, which no program's name can hold.
func gitCommands() []rule {
	const discards = "discards uncommitted work"
	return []rule{
		{names: `git/status git/log git/diff git/show git/blame git/grep git/ls-files git/ls-tree git/rev-parse
			git/rev-list git/describe git/shortlog git/cat-file git/show-ref git/merge-base git/for-each-ref
			git/check-ignore git/version`, tier: Low},
		{names: "git/log git/diff git/show git/shortlog git/rev-list", flags: "--output",
			tier: Medium, why: "writes a file"},
		{names: "git/grep", flags: "-O --open-files-in-pager", tier: Medium, why: "runs another program"},
		{names: "git/branch git/tag git/remote git/stash git/config git/reflog git/worktree", check: gitListing},
		{names: "git/add git/commit git/reset git/checkout git/switch git/restore git/push git/clean",
			tier: Medium, why: "changes the repository"},
		{names: "git/reset", flags: "--hard", tier: High, why: "--hard " + discards},
		{names: "git/checkout git/switch", flags: "-f --force --discard-changes", tier: High, why: discards},
		{names: "git/checkout git/restore", verbs: ". :/", tier: High, why: discards},
		{names: "git/clean", check: gitClean},
		{names: "git/push", flags: "-f -d --force --force-with-lease --delete --mirror",
			tier: High, why: "rewrites the remote"},
		{names: "git/push", check: gitRefspecs},
		{names: "git/branch", flags: "-D", tier: High, why: "deletes an unmerged branch"},
		{names: "git/stash git/reflog", verbs: "clear expire", tier: High, why: "discards saved work"},
		{names: "git/filter-branch git/filter-repo", tier: High, why: "rewrites history"},
	}
}
