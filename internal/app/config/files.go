package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

const (
	workspaceFile = "nestbox.yaml"
	maxFileSize   = 256 << 10
	// maxWarnings keeps a workspace's file from flooding the terminal.
	maxWarnings = 20
)

var errTooLarge = fmt.Errorf("it is larger than %d KiB, which is the limit; shorten it", maxFileSize>>10)

// readUserFile reads the file named, or else the user's own if there is one.
func (c *Config) readUserFile(named string, settings []Setting) (parsedFile, []error) {
	path := expandHome(named)
	if named == "" {
		dir, err := appdir.Config()
		if err != nil {
			return parsedFile{}, nil
		}
		path = filepath.Join(dir, "config.yaml")
		// A link to nowhere is an error: the settings that it stood for may have been strict.
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			c.warnOfYML(path)
			return parsedFile{}, nil
		}
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return parsedFile{}, []error{err}
	}
	data, err := readOwnFile(path)
	if err != nil {
		return parsedFile{}, []error{fmt.Errorf("cannot read the configuration %s: %w", path, cause(err))}
	}
	c.File = path
	return parseFile(path, data, settings)
}

// readOwnPolicy reads the user's own file although --config names another, since its max_risk and its profiles still
// hold. Its errors are reported only if its text may mention either.
func readOwnPolicy(settings []Setting) (parsedFile, []error) {
	var own Config
	file, problems := own.readUserFile("", settings)
	if len(problems) > 0 && own.File != "" {
		data, err := readOwnFile(own.File)
		text, undecodable := textfile.DecodeLossy(data)
		text = strings.ToLower(text)
		if err == nil && undecodable == nil && !strings.Contains(text, "prof") && !strings.Contains(text, "risk") {
			return parsedFile{}, nil
		}
	}
	return file, problems
}

// readOwnFile follows links and reads pipes, as in --config <(…).
func readOwnFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, errTooLarge
	}
	return data, err
}

func readWorkspaceFile(dir, name string) ([]byte, error) {
	data, more, err := locate.ReadFile(dir, name, maxFileSize)
	if more {
		return nil, errTooLarge
	}
	return data, cause(err)
}

// cause drops the path, for a message that names it already.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (c *Config) warnOfYML(missing string) {
	other := strings.TrimSuffix(missing, ".yaml") + ".yml"
	if _, err := os.Lstat(other); err == nil && other != c.File {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s is not read; rename it to %s", other, filepath.Base(missing)))
	}
}

// tighten takes from the workspace's file what allows no more than the settings in force. It never fails.
func (c *Config) tighten(root string, settings []Setting) {
	path := filepath.Join(root, workspaceFile)
	if sameFile(path, c.File) {
		return
	}
	data, err := readWorkspaceFile(root, workspaceFile)
	if errors.Is(err, fs.ErrNotExist) {
		c.warnOfYML(path)
		return
	} else if err != nil {
		c.Warnings = append(c.Warnings, fmt.Sprintf("ignored %s: %v", path, err))
		return
	}
	file, problems := parseFile(path, data, settings)
	if len(file.profiles) > 0 {
		problems = append(problems, fmt.Errorf("%s: a workspace has no say in profiles", path))
	}
	for _, s := range settings {
		for _, v := range file.values[s.Key] {
			if err := c.applyIfTighter(s, v); err != nil {
				problems = append(problems, err)
			}
		}
	}
	for _, problem := range problems[:min(len(problems), maxWarnings)] {
		c.Warnings = append(c.Warnings, "ignored "+problem.Error())
	}
	if len(problems) > maxWarnings {
		c.Warnings = append(c.Warnings, fmt.Sprintf("ignored %d more entries of %s", len(problems)-maxWarnings, path))
	}
}

func (c *Config) applyIfTighter(s Setting, v value) error {
	switch {
	case s.asks(v):
		return nil
	case s.project != nil:
		return fmt.Errorf("%s: %s in a workspace's file %w", v.source, s.Key, s.project(v.text))
	case s.userOnly:
		return s.notFromWorkspace(v)
	}
	// Other settings are not even parsed, since that would read the host's environment variables and files.
	if s.field.tightens != nil {
		next := *c
		if err := s.field.set(&next, v.text); err != nil {
			return s.invalid(v, err)
		}
		if s.field.tightens(&next, c) {
			v.rank = rankWorkspace
			return c.apply(s, v)
		}
	}
	return fmt.Errorf("%s: %s does not tighten; if you trust the file, name it with --config", v.source, s.Key)
}

func (s Setting) notFromWorkspace(v value) error {
	return fmt.Errorf("%s: %s never comes from a workspace; put it in your own configuration file", v.source, s.Key)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func isUserFile(path string) bool {
	dir, err := appdir.Config()
	return err == nil && sameFile(path, filepath.Join(dir, "config.yaml"))
}
