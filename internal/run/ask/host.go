package ask

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// hostPrograms would report on the container, or act on it, where the user means their machine.
	hostPrograms = strings.Fields(`ps top htop pgrep pkill pidof pstree killall ss netstat lsof fuser systemctl service
		journalctl launchctl ip ifconfig route arp iptables nft ufw docker podman free uptime vmstat iostat mpstat sar
		dmesg lsblk hostname hostnamectl who w last crontab`)
	// wrappers run the program that follows their options.
	wrappers = strings.Fields("sudo doas env xargs watch timeout nice nohup time command exec stdbuf busybox")
	shells   = strings.Fields("sh bash dash zsh")
	// wrapperOption matches a flag, a number or duration, an assignment, and the placeholder of xargs.
	wrapperOption = regexp.MustCompile(`^(-|\d|\w+=|\{\}$)`)
)

// HostState returns the first program or path by which a script looks at the machine it runs on, or "". Paths in
// the mounted directories are the host's own.
func HostState(script string, mounted ...string) (found string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return ""
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && found == "" {
			words := make([]string, len(call.Args))
			for i, arg := range call.Args {
				words[i] = literal(arg.Parts)
			}
			found = hostCall(words, mounted)
		}
		return found == ""
	})
	return found
}

func hostCall(words, mounted []string) string {
	if len(words) == 0 {
		return ""
	}
	name, args := path.Base(words[0]), words[1:]
	switch {
	case slices.Contains(hostPrograms, name):
		return name
	case name == "df" && !slices.ContainsFunc(args, func(arg string) bool { return arg != "/" && isOperand(arg) }):
		return name
	case name == "uname" && slices.ContainsFunc(args, func(arg string) bool { return arg == "-a" || arg == "-n" }):
		return name
	case slices.Contains([]string{"grep", "egrep", "rg", "awk", "sed"}, name):
		// The first operand is a pattern, such as a path to look for in a log.
		args = args[slices.IndexFunc(args, isOperand)+1:]
	case name == "command" && slices.Contains(args, "-v"):
		return ""
	case slices.Contains(wrappers, name):
		for len(args) > 0 && wrapperOption.MatchString(args[0]) {
			args = args[1:]
		}
		if len(args) == 1 && name == "watch" {
			return HostState(args[0], mounted...)
		}
		return hostCall(args, mounted)
	case name == "eval":
		return HostState(strings.Join(args, " "), mounted...)
	case slices.Contains(shells, name) && len(args) > 1 && !isOperand(args[0]) && strings.HasSuffix(args[0], "c"):
		return HostState(args[1], mounted...)
	}
	for _, arg := range args {
		holds := func(dir string) bool { return strings.HasPrefix(arg+"/", dir+"/") }
		inSystemDir := slices.ContainsFunc([]string{"/proc", "/sys", "/etc"}, holds) && !holds("/proc/self")
		if inSystemDir && !slices.ContainsFunc(mounted, holds) {
			return arg
		}
	}
	return ""
}

func isOperand(arg string) bool { return !strings.HasPrefix(arg, "-") }

// literal removes a word's quotes, and puts a mark for what is computed.
func literal(parts []syntax.WordPart) string {
	var out strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			out.WriteString(strings.TrimPrefix(part.Value, `\`))
		case *syntax.SglQuoted:
			out.WriteString(part.Value)
		case *syntax.DblQuoted:
			out.WriteString(literal(part.Parts))
		default:
			out.WriteByte('_')
		}
	}
	return out.String()
}
