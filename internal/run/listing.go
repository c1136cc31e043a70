package run

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace"
)

const (
	// maxListed bounds the names that a prompt gives of the root, and maxListedBelow those of each directory in it.
	maxListed      = 60
	maxListedBelow = 12
	// maxListing is the size, in bytes, past which no further directory is listed.
	maxListing = 2000
	// maxCounted bounds the entries that are read of one directory.
	maxCounted = 10_000
)

// listFiles describes the workspace's root, the directory where the run starts, and as many of the directories in that
// as fit. Each gets a line.
func listFiles(host *workspace.Host) string {
	var text strings.Builder
	list := func(dir string, most int) []fs.DirEntry {
		entries, err := host.ListVisible(dir, maxCounted)
		if err == nil {
			fmt.Fprintf(&text, "%s/: %s\n", quoteName(dir), describeEntries(entries, most))
		}
		return entries
	}
	start := path.Join(".", strings.TrimPrefix(host.Location.Dir, host.Location.Root))
	if start != "." {
		list(".", maxListed)
	}
	for _, entry := range list(start, maxListed) {
		name := entry.Name()
		isPackages := slices.Contains([]string{"node_modules", "venv", "__pycache__"}, name)
		if entry.IsDir() && name[0] != '.' && !isPackages && text.Len() < maxListing {
			list(skipLoneDirs(host, path.Join(start, name)), maxListedBelow)
		}
	}
	return text.String()
}

// skipLoneDirs goes down through directories that hold only another, as in src/main/java/org.
func skipLoneDirs(host *workspace.Host, dir string) string {
	for range maxListedBelow {
		entries, _ := host.ListVisible(dir, 2)
		if len(entries) != 1 || !entries[0].IsDir() {
			break
		}
		dir = path.Join(dir, entries[0].Name())
	}
	return dir
}

func describeEntries(entries []fs.DirEntry, most int) string {
	if len(entries) == 0 {
		return "(empty)"
	}
	var names []string
	for _, entry := range entries[:min(len(entries), most)] {
		name := quoteName(entry.Name())
		if entry.IsDir() {
			name += "/"
		}
		names = append(names, name)
	}
	switch {
	case len(entries) == maxCounted:
		names = append(names, "(and thousands more)")
	case len(entries) > most:
		names = append(names, fmt.Sprintf("(and %d more)", len(entries)-most))
	}
	return strings.Join(names, " ")
}

// quoteName keeps a file's name from passing for two names, or for a line of the prompt.
func quoteName(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name || strings.Contains(name, " ") {
		return quoted
	}
	return name
}
