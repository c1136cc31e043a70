package gitfilter

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// callerOnlyCompares reports whether the git that started this process does not store the file that it cleans. The
// protocol does not say so, and a refusal would stop `git status` for every file. In doubt the answer is no.
func callerOnlyCompares(path string) bool {
	cmdline, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	return err == nil && onlyCompares(strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00"), path)
}

func onlyCompares(argv []string, path string) bool {
	if filepath.Base(argv[0]) != "git" {
		return false
	}
	for args := argv[1:]; len(args) > 0; args = args[1:] {
		switch args[0] {
		case "status", "ls-files", "describe":
			return true
		case "diff", "diff-files", "diff-index":
			// A patch would show the unfiltered content, and `git add --patch` would stage that.
			return slices.ContainsFunc(args, func(arg string) bool {
				return arg == "--quiet" || arg == "--name-only" || arg == "--name-status"
			})
		case "add":
			// Whatever writes the index compares the files that have changed in the second of its last write.
			return addsOnlyOthers(args[1:], path)
		case "commit":
			return commitsTheIndex(args[1:])
		case "--no-pager", "-P", "--no-optional-locks":
		case "-c", "-C":
			args = args[min(1, len(args)-1):]
		default:
			return false
		}
	}
	return false
}

// addsOnlyOthers reports whether the arguments of `git add` are plain names that cannot match a path, from whichever
// directory they start.
func addsOnlyOthers(args []string, path string) bool {
	mayMatch := func(arg string) bool {
		if arg == "" || strings.ContainsAny(arg[:1], "-/:") || strings.ContainsAny(arg, `*?[\`) {
			return true
		}
		name := filepath.Base(arg)
		isName := func(part string) bool { return strings.EqualFold(part, name) }
		return name == "." || strings.Contains(arg, "..") || slices.ContainsFunc(strings.Split(path, "/"), isName)
	}
	return len(args) > 0 && !slices.ContainsFunc(args, mayMatch)
}

// commitsTheIndex reports whether the arguments of `git commit` are all known to stage nothing.
func commitsTheIndex(args []string) bool {
	flags := strings.Fields("--amend --no-edit --no-verify --quiet --signoff --allow-empty --reset-author")
	withValue := strings.Fields("-m -F -C --message --file --author --date --trailer --fixup --cleanup")
	for ; len(args) > 0; args = args[1:] {
		arg := args[0]
		if letters, isShort := strings.CutPrefix(arg, "-"); isShort && letters != "" && letters[0] != '-' {
			arg = "-" + strings.TrimLeft(letters, "qnsv")
			if arg == "-" || len(arg) > 2 && slices.Contains(withValue, arg[:2]) {
				continue
			}
		}
		name, _, hasValue := strings.Cut(arg, "=")
		switch {
		case slices.Contains(flags, arg), hasValue && slices.Contains(withValue, name):
		case slices.Contains(withValue, arg) && len(args) > 1:
			args = args[1:]
		default:
			return false
		}
	}
	return true
}
