package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/nestbox/nestbox/internal/app/shellscan"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
)

// anyValue marks a setting that a project may ask for with any value.
func anyValue(string) error { return nil }

// ownValue refuses the form of a variable that passes on the user's value.
func ownValue(text string) error {
	if !strings.Contains(text, "=") {
		return errors.New("cannot read your environment variables; write NAME=VALUE, or give --env yourself")
	}
	return nil
}

// request is what a file of a project asks for. It takes effect whole, and only with the user's trust.
type request struct {
	// name is how `nestbox config trust` is given the file at path.
	path, name string
	// values are by Setting.Key.
	values map[string][]value
	// lines are what the user is shown, and what the trust covers.
	lines []string
	// scripts are the digests, by name, of the scripts that its set-up and install commands name. Trust covers them.
	scripts map[string]string
	// notes name what the file asks for in vain.
	notes []string
	// The request of a Dockerfile or a devcontainer.json has a build, or else the reference of an image.
	build     *dockerfile.Build
	reference string
	// image is the request of the file that a nestbox.yaml names as its image. Its lines are among these.
	image *request
}

// show adds a line. Quotes keep it from passing for several, or from hiding a part of itself.
func (r *request) show(line string) {
	if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) && r != '\t' }) {
		line = strconv.Quote(line)
	}
	r.lines = append(r.lines, line)
}

// shown ends with the notes, so that nobody agrees to a file in the belief that all of it is obeyed.
func (r *request) shown() string {
	all := request{lines: slices.Clone(r.lines)}
	for _, name := range slices.Sorted(maps.Keys(r.scripts)) {
		all.show("the script " + name + ", as it is now")
	}
	for _, note := range cmp.Or(r.image, r).notes {
		all.show("(" + note + ")")
	}
	return "  " + strings.Join(all.lines, "\n  ")
}

// asks reports whether a value of a workspace's file is a request, and not a tightening or a mistake.
func (s Setting) asks(v value) bool { return s.project != nil && s.project(v.text) == nil }

// readRequest returns what a workspace's file asks for. Whatever else is wrong with the file, tighten reports. The
// error is about the image or the scripts that it names.
func readRequest(root string, settings []Setting) (_ *request, err error) {
	r := &request{path: filepath.Join(root, workspaceFile), name: workspaceFile, values: map[string][]value{}}
	data, _ := readWorkspaceFile(root, workspaceFile)
	file, _ := parseFile(r.path, data, settings)
	for _, s := range settings {
		for _, v := range file.values[s.Key] {
			v.rank = rankProject
			if s.asks(v) {
				r.values[s.Key] = append(r.values[s.Key], v)
				r.show(s.Key + ": " + v.text)
			}
		}
	}
	if v := best(r.values[keyImage]...); namesFile(v.text) {
		if r.image, err = readImage(root, v); err != nil {
			return r, err
		}
		r.show("and, through " + r.image.path + ":")
		for _, line := range r.image.lines {
			r.show("  " + line)
		}
	}
	return r, r.findScripts(root)
}

// findScripts leaves out start and test commands, which have no right that an agent's own commands lack.
func (r *request) findScripts(root string) error {
	values := r.values
	if r.image != nil {
		values = concatValues(r.image.values, values)
	}
	var commands []string
	for _, v := range slices.Concat(values[keySetup], values[keyInstall]) {
		commands = append(commands, v.text)
	}
	scripts, err := shellscan.Find(root, commands...)
	r.scripts = map[string]string{}
	for _, script := range scripts {
		r.scripts[script.Name] = digest(script.Text)
	}
	return err
}

// grantProject returns the request of the workspace's file if that is trusted, and else an empty one.
func (c *Config) grantProject(root string, from userInput) (*request, error) {
	r, err := readRequest(root, from.settings)
	if len(r.lines) == 0 || sameFile(r.path, c.File) {
		return &request{}, nil
	}
	var keys []string
	for _, s := range from.settings {
		if len(r.values[s.Key]) > 0 {
			keys = append(keys, s.Key)
		}
	}
	ignored := fmt.Sprintf("ignored %s in %s", strings.Join(keys, ", "), r.path)
	if err != nil && !from.in.Trust {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s: %v", ignored, err))
		return &request{}, nil
	} else if err != nil {
		return &request{}, err
	}
	if trusted, err := r.decide(root, from.in); trusted || err != nil {
		return r, err
	}
	c.Warnings = append(c.Warnings, ignored+r.remedy(root))
	return &request{}, nil
}

// grantImage returns the request of the file that the image in force names, or nil if it names none. The user has
// chosen that image, so a run does not start on another for want of trust.
func (c *Config) grantImage(root string, image value, project *request, in Input) (*request, error) {
	if !namesFile(image.text) {
		return nil, nil
	}
	if path, _ := findImageFile(root, image); project.image != nil && project.image.path == path {
		return project.image, nil
	}
	r, err := readImage(root, image)
	if err != nil {
		return nil, err
	}
	trusted, err := r.decide(root, in)
	refusal := "cannot use " + r.path + r.remedy(root)
	switch {
	case trusted || err != nil:
		return r, err
	case in.Runs && !in.Recorded:
		return nil, errors.New(refusal)
	default:
		c.Warnings = append(c.Warnings, refusal)
		return &request{}, nil
	}
}

// granted returns what the project at root adds to the user's own values, and the request of its image, if any.
func (c *Config) granted(root string, from userInput) (map[string][]value, *request, error) {
	project, err := c.grantProject(root, from)
	if err != nil {
		return nil, nil, err
	}
	row := from.settings[slices.IndexFunc(from.settings, func(s Setting) bool { return s.Key == keyImage })]
	chosen := best(row.gather(
		slices.Concat(from.file.values[keyImage], project.values[keyImage]), from.in.Flags[row.Flag])...)
	if chosen.text == "" && from.in.Runs && !from.in.Recorded {
		c.hintAtDevcontainer(root)
	}
	image, err := c.grantImage(root, chosen, project, from.in)
	if image == nil || err != nil {
		return project.values, nil, err
	}
	c.Warnings = append(c.Warnings, image.notes...)
	if image != project.image {
		c.ImageFile = image.path
	}
	return concatValues(image.values, project.values), image, nil
}

func concatValues(lower, upper map[string][]value) map[string][]value {
	values := map[string][]value{}
	maps.Copy(values, lower)
	for key, more := range upper {
		values[key] = slices.Concat(values[key], more)
	}
	return values
}

// LeavesEnvironmentToProject reports whether the user has chosen no image and no command for it, but for naming a file
// of the project. A resumed or replayed run then keeps its own.
func (c *Config) LeavesEnvironmentToProject() bool {
	image := best(c.values[keyImage]...)
	isOwn := func(v value) bool { return v.rank != rankProject }
	return !c.Setup.Rebuild && (image.text == "" || !isOwn(image) || namesFile(image.text)) && !slices.ContainsFunc(
		slices.Concat(c.values[keySetup], c.values[keyInstall], c.values[keyStart]), isOwn)
}
