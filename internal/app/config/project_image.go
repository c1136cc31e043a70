package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/app/devcontainer"
	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

const (
	keyImage = "sandbox.image"
	// imageDevcontainer names the workspace's devcontainer.json, wherever it is.
	imageDevcontainer = "devcontainer"
)

// namesFile tells an image that a file describes from a reference, which starts with a letter or a digit and has no
// capitals before its tag.
func namesFile(image string) bool {
	name, _, _ := strings.Cut(filepath.Base(image), ":")
	return image == imageDevcontainer || strings.IndexAny(image, "./~") == 0 || name == "devcontainer.json" ||
		strings.Contains(name, "Dockerfile") || strings.Contains(name, "Containerfile")
}

// findImageFile returns the path of the Dockerfile or devcontainer.json that a value names. A workspace's file can
// name only one inside the workspace.
func findImageFile(root string, v value) (string, error) {
	name := strings.TrimSpace(v.text)
	if name == imageDevcontainer {
		found := devcontainer.Find(root)
		if len(found) == 0 {
			return "", fmt.Errorf("%s has no .devcontainer/devcontainer.json or .devcontainer.json; "+
				"`nestbox init` can work out what the project needs", root)
		} else if len(found) > 1 {
			return "", fmt.Errorf("the project has several; name one of %s", strings.Join(found, ", "))
		}
		name, v.rank = found[0], rankProject
	}
	path := expandHome(name)
	switch _, inCurrent := os.Stat(path); {
	case v.rank == rankProject && !filepath.IsLocal(name):
		return "", errors.New("write a path inside the workspace, from its root")
	case filepath.IsAbs(path):
	case v.file != "" && v.rank != rankProject:
		path = filepath.Join(filepath.Dir(v.file), path)
	case v.rank == rankProject || inCurrent != nil:
		path = filepath.Join(root, path)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = firstThere(path, "devcontainer.json", "Containerfile", "Dockerfile")
	}
	// The file itself may be a link, which is followed only within its workspace.
	dir, err := locate.Resolve(filepath.Dir(path))
	if err != nil || v.rank == rankProject && !locate.Within(dir, root) {
		return "", fmt.Errorf("%s is no directory that can be used", filepath.Dir(path))
	}
	return filepath.Join(dir, filepath.Base(path)), nil
}

// firstThere returns the path of the first of the names that is in dir, or of the last.
func firstThere(dir string, names ...string) (path string) {
	for _, name := range names {
		path = filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			break
		}
	}
	return path
}

// readImage returns the request of the file that a value names.
func readImage(root string, v value) (*request, error) {
	path, err := findImageFile(root, v)
	r := &request{path: path, name: strings.TrimSpace(v.text)}
	switch name, inside := strings.CutPrefix(path, root+"/"); {
	case err != nil:
	case filepath.Ext(path) == ".json" && inside:
		err = r.readDevcontainer(root, name)
	case filepath.Ext(path) == ".json":
		err = fmt.Errorf("a devcontainer.json must be in the workspace, %s", root)
	case inside:
		err = r.readDockerfile(root, name)
	default:
		err = r.readDockerfile(filepath.Dir(path), filepath.Base(path))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: the image %.200q: %w", v.source, r.name, err)
	}
	if r.build != nil {
		r.showBuild(root)
	}
	return r, nil
}

func (r *request) readDockerfile(root, name string) error {
	data, err := readWorkspaceFile(root, name)
	text := ""
	if err == nil {
		text, err = textfile.Decode(data)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", r.path, err)
	}
	r.build = &dockerfile.Build{Path: r.path, Text: text, Context: dockerfile.ContextFor(r.path, text, root)}
	return nil
}

func (r *request) showBuild(root string) {
	short := func(path string) string { return strings.TrimPrefix(strings.Replace(path, root, ".", 1), "./") }
	r.show(fmt.Sprintf("a build of %s from the files in %s, with the engine's whole network and no limits:",
		short(r.build.Path), short(r.build.Context)))
	if r.build.Target != "" {
		r.show("  target: " + r.build.Target)
	}
	for _, name := range slices.Sorted(maps.Keys(r.build.Args)) {
		r.show("  argument: " + name + "=" + r.build.Args[name])
	}
	for line := range strings.SplitSeq(strings.TrimRight(r.build.Text, "\n"), "\n") {
		r.show("  | " + line)
	}
}

func (r *request) readDevcontainer(root, name string) error {
	c, err := devcontainer.Read(root, name)
	if err != nil {
		return err
	}
	r.reference, r.build, r.notes, r.values = c.Image, c.Build, c.Notes, map[string][]value{}
	for _, line := range c.Shown {
		r.show(line)
	}
	give := func(key string, texts ...string) {
		for _, text := range texts {
			r.values[key] = append(r.values[key], value{text: text, source: r.path, rank: rankProject, file: r.path})
		}
	}
	give(keySetup, c.Setup...)
	give(keyInstall, c.Install...)
	give(keyStart, c.Start...)
	give(keySetupAllow, c.Hosts...)
	for _, definition := range c.Services {
		give(keyServices, entryText(definition))
		r.show(keyServices + ": " + entryText(definition))
	}
	// Under any other owner, commands have that owner's ids, as they would in a devcontainer.
	if info, err := os.Stat(root); err == nil && info.Sys().(*syscall.Stat_t).Uid == 0 && c.User != "" {
		give("sandbox.user", c.User)
	}
	return r.findScripts(root)
}

// hintAtDevcontainer is for a run for which no image is chosen.
func (c *Config) hintAtDevcontainer(root string) {
	switch found := devcontainer.Find(root); {
	case len(found) == 1:
		c.Warnings = append(c.Warnings, "this project has a devcontainer; to use it, give --image devcontainer")
	case len(found) > 1:
		c.Warnings = append(c.Warnings, "this project has devcontainers; to use one, give --image "+found[0])
	}
}
