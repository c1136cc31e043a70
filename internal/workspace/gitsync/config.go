package gitsync

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
)

// config is what the repository's own configuration says. Included files are not read.
type config struct {
	// exported is what an exported directory's configuration has after the user's settings.
	exported     string
	bare, sparse bool
	// reftable is the format of the refs, and partial says that a remote has promised the objects that are missing.
	reftable, partial bool
	// idLength is that of an object's name, in hex digits.
	idLength int
	// mayHaveHooks is set if it defines a hook or includes a file.
	mayHaveHooks bool
}

// fixedSettings end the configuration of every exported directory.
const fixedSettings = "[core]\n\tbare = false\n\tlogallrefupdates = true\n" +
	"[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"

// formatKeys say how the repository is stored. Git takes them from no other file, so neither does an export.
var formatKeys = []string{"core.repositoryformatversion", "extensions.objectformat", "extensions.partialclone"}

// readConfig fills in r.config, and fails for a repository whose format is not supported.
func (r *Repo) readConfig() error {
	sections, err := readSections(r.common, "config")
	if err != nil {
		return err
	}
	if s, found := gitconfig.Get(sections, "extensions", "worktreeconfig"); found && s.Bool() {
		own, err := readSections(r.gitDir, "config.worktree")
		if err != nil {
			return err
		}
		sections = append(sections, own...)
	}
	r.config.idLength = 40
	var text strings.Builder
	for _, section := range sections {
		name := strings.ToLower(section.Name)
		r.config.mayHaveHooks = r.config.mayHaveHooks || name == "hook" || strings.HasPrefix(name, "include")
		for _, s := range section.Settings {
			s.Key = strings.ToLower(s.Key)
			if err := r.config.set(name, s); err != nil {
				return err
			}
			if slices.Contains(formatKeys, name+"."+s.Key) {
				fmt.Fprintf(&text, "[%s]\n\t%s = %s\n", name, s.Key, gitconfig.Quote(s.Value))
			}
		}
	}
	r.config.exported = text.String() + fixedSettings
	return nil
}

// set records one setting, whose section and key are in lower case.
func (c *config) set(section string, s gitconfig.Setting) error {
	switch name := section + "." + s.Key; name {
	case "core.bare":
		c.bare = s.Bool()
	case "core.sparsecheckout":
		c.sparse = s.Bool()
	case "extensions.objectformat":
		if s.Value == "sha256" {
			c.idLength = 64
		}
	case "extensions.refstorage":
		c.reftable = s.Value == "reftable"
		if s.Value != "files" && !c.reftable {
			return fmt.Errorf("the repository keeps its refs in the format %q; "+
				"convert it with `git refs migrate --ref-format=files`", s.Value)
		}
	case "extensions.partialclone", "remote.promisor", "remote.partialclonefilter":
		c.partial = c.partial || s.Bool()
	case "extensions.worktreeconfig", "extensions.preciousobjects", "extensions.relativeworktrees", "extensions.noop":
	default:
		if section == "extensions" {
			return fmt.Errorf("the repository uses %s, which nestbox does not know", name)
		}
	}
	return nil
}

// readSections parses a configuration file. A missing file is empty.
func readSections(dir, name string) ([]gitconfig.Section, error) {
	data, err := readFile(dir, name, 16*maxSmallFile)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	sections, err := gitconfig.Parse(string(data))
	if err != nil {
		return nil, fmt.Errorf("cannot parse %s: %w", filepath.Join(dir, name), err)
	}
	return sections, nil
}
