package docs

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

func TestLinksLeadToAFileAndAHeading(t *testing.T) {
	for _, p := range allPages(t) {
		for _, link := range p.links {
			if file, anchor, ok := p.resolve(link); ok {
				checkTarget(t, p.path, file, anchor)
			}
		}
	}
}

func TestEveryPageIsInTheIndex(t *testing.T) {
	index := readPage(t, "docs/README.md")
	listed := map[string]bool{index.path: true}
	for _, link := range index.links {
		file, _, _ := index.resolve(link)
		listed[file] = true
	}
	for _, name := range filesEndingIn(t, ".md") {
		if strings.HasPrefix(name, "docs/") && !listed[name] {
			t.Errorf("%s has no link to %s", index.path, name)
		}
	}
}

// pageInSource does not match the path of a URL.
var pageInSource = regexp.MustCompile(`(?:^|[^\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?`)

func TestSourceNamesPagesThatExist(t *testing.T) {
	names := append(filesEndingIn(t, ".go"), filesEndingIn(t, ".yml")...)
	check(t, fs.WalkDir(repository, "scripts", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	for _, name := range names {
		source, err := fs.ReadFile(repository, name)
		check(t, err)
		for _, match := range pageInSource.FindAllStringSubmatch(string(source), -1) {
			checkTarget(t, name, match[1], match[2])
		}
	}
}

var repositoryPath = regexp.MustCompile(
	`(?:^|[\s(])(?:\./)?((?:internal|e2e|scripts|images|docs|agent|sandbox|orchestrator|\.ci)/[\w/*.-]*[\w*])`)

func TestPagesNamePathsThatExist(t *testing.T) {
	for _, p := range allPages(t) {
		for _, code := range p.code() {
			for _, match := range repositoryPath.FindAllStringSubmatch(code, -1) {
				if !exists(match[1]) {
					t.Errorf("%s: the repository has no %s", p.path, match[1])
				}
			}
		}
	}
}

func exists(glob string) bool {
	found, _ := fs.Glob(repository, glob)
	return len(found) > 0
}

func checkTarget(t *testing.T, from, file, anchor string) {
	t.Helper()
	if !exists(file) {
		t.Errorf("%s: the repository has no %s", from, file)
	} else if anchor != "" && !readPage(t, file).anchors[anchor] {
		t.Errorf("%s: %s has no heading for #%s", from, file, anchor)
	}
}
