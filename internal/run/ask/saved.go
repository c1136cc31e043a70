package ask

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

const (
	savedDir     = ".nestbox/commands"
	savedVersion = "1"
	maxSaved     = 64 << 10
)

var errTooLong = fmt.Errorf(
	"it is over the limit of %d KiB; put the script in a file, and save a command that runs it", maxSaved>>10)

var savedName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]{0,59}$`) })

// SavedPath is the file of a saved command, from the workspace's root.
func SavedPath(name string) string { return path.Join(savedDir, name+".sh") }

// CheckName refuses a name that is no plain file name.
func CheckName(name string) error {
	if !savedName().MatchString(name) {
		return fmt.Errorf("%q cannot name a saved command; "+
			"use up to 60 letters, digits, dots, - and _, starting with a letter or digit", name)
	}
	return nil
}

// Save keeps a command in the workspace, in place of any of that name.
func Save(workspace, name string, p Proposal) error {
	dir, err := openSaved(workspace, name, true)
	if err != nil {
		return err
	}
	defer dir.Close()
	text := "# nestbox-command: " + savedVersion + "\n"
	for _, field := range [][2]string{{"intent", p.Intent}, {"explanation", p.Explanation}, {"risk", p.Risk}} {
		// A line break would turn the rest of a comment into code.
		if value := strings.Join(strings.Fields(field[1]), " "); value != "" {
			text += "# " + field[0] + ": " + head(value, 500) + "\n"
		}
	}
	text += "\n" + p.Command + "\n"
	if len(text) > maxSaved {
		return errTooLong
	}
	// A rename replaces a link, where a write would follow it.
	temp := "." + rand.Text()
	if err = dir.WriteFile(temp, []byte(text), 0o644); err == nil {
		err = dir.Rename(temp, name+".sh")
	}
	if err != nil {
		_ = dir.Remove(temp)
	}
	return err
}

// Load reads a saved command, which anyone may have written.
func Load(workspace, name string) (Proposal, error) {
	text, err := readSaved(workspace, name)
	if errors.Is(err, fs.ErrNotExist) {
		return Proposal{}, fmt.Errorf("there is no saved command %s; make it with `nestbox ask --save %s REQUEST`",
			SavedPath(name), name)
	} else if err != nil {
		return Proposal{}, fmt.Errorf("cannot read %s: %w", SavedPath(name), err)
	}
	var p Proposal
	version := savedVersion
	fields := map[string]*string{
		"nestbox-command": &version, "intent": &p.Intent, "explanation": &p.Explanation, "risk": &p.Risk,
	}
	for text = strings.TrimSpace(text); strings.HasPrefix(text, "#"); text = strings.TrimSpace(text) {
		var line string
		line, text, _ = strings.Cut(text[1:], "\n")
		key, value, _ := strings.Cut(line, ":")
		if field := fields[strings.TrimSpace(key)]; field != nil {
			*field = strings.TrimSpace(value)
		}
	}
	p.Command = text
	switch {
	case version != savedVersion:
		return p, fmt.Errorf("%s has version %q, and this nestbox reads %s; upgrade it",
			SavedPath(name), version, savedVersion)
	case text == "":
		return p, fmt.Errorf("%s holds no command; write one below its comments", SavedPath(name))
	}
	return p, nil
}

func readSaved(workspace, name string) (string, error) {
	dir, err := openSaved(workspace, name, false)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	if info, err := dir.Lstat(name + ".sh"); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", errors.New("it is a link or a special file; make it a plain file")
	}
	file, err := dir.OpenFile(name+".sh", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSaved+1))
	if err != nil {
		return "", err
	} else if len(data) > maxSaved {
		return "", errTooLong
	}
	return textfile.Decode(data)
}

// openSaved refuses links inside the workspace too, since one could lead to .git/hooks or to a masked file.
func openSaved(workspace, name string, create bool) (*os.Root, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, dir := range []string{path.Dir(savedDir), savedDir} {
		if create {
			if err := root.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
				return nil, err
			}
		}
		if info, err := root.Lstat(dir); err != nil {
			return nil, err
		} else if !info.IsDir() {
			return nil, fmt.Errorf("%s is a link or a file; make it a directory", dir)
		}
	}
	return root.OpenRoot(savedDir)
}
