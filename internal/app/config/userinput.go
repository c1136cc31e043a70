package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// userInput is all that the user has said, read once: --config may name a pipe.
type userInput struct {
	in       Input
	settings []Setting
	// file is the user's, that of --config, or the workspace's over the user's.
	file   parsedFile
	policy policySources
	// root is the workspace's, or "".
	root string
}

// readUserInput reads the user's file, or that of --config.
func (c *Config) readUserInput(in Input, root string) (userInput, []error) {
	from := userInput{in: in, settings: settingsFor(in), root: root}
	file, problems := c.readUserFile(in.File, from.settings)
	from.file, from.policy = file, policySources{own: file}
	switch {
	case in.File == "" || isUserFile(c.File):
	case root != "" && sameFile(c.File, filepath.Join(root, workspaceFile)):
		own, ownProblems := new(Config).readUserFile("", from.settings)
		problems = slices.Concat(problems, dropUserOnly(file, from.settings), ownProblems)
		from.file, from.policy = layer(own, file), policySources{own: own, named: &file, layered: true}
	default:
		own, ownProblems := readOwnPolicy(from.settings)
		from.policy, problems = policySources{own: own, named: &file}, append(problems, ownProblems...)
	}
	return from, problems
}

func dropUserOnly(file parsedFile, settings []Setting) (problems []error) {
	for _, s := range settings {
		if values := file.values[s.Key]; s.userOnly && len(values) > 0 {
			problems = append(problems, s.notFromWorkspace(values[0]))
			delete(file.values, s.Key)
		}
	}
	return problems
}

// layer puts one file over another. If the upper chooses a model's server, the lower's model settings are left out,
// so that its key goes to no other server.
func layer(lower, upper parsedFile) parsedFile {
	values := maps.Clone(lower.values)
	if len(upper.values[keyProvider])+len(upper.values[keyBaseURL])+len(upper.values[keyAPIKey]) > 0 {
		maps.DeleteFunc(values, func(key string, _ []value) bool { return strings.HasPrefix(key, "llm.") })
	}
	values = concatValues(values, upper.values)
	if images := upper.values[keyImage]; len(images) > 0 {
		values[keyImage] = images
	}
	return parsedFile{values: values, profiles: upper.profiles}
}

// settle puts the user's settings in force, with what the project at root is granted. root may be "".
func (c *Config) settle(from userInput, root string) (problems []error) {
	var project map[string][]value
	var image *request
	if root != "" {
		var err error
		if project, image, err = c.granted(root, from); err != nil {
			problems = append(problems, err)
		}
	}
	for _, s := range from.settings {
		if s.Group == GroupPolicy || s.Key == keyLogPath {
			continue
		}
		for _, v := range s.gather(slices.Concat(from.file.values[s.Key], project[s.Key]), from.in.Flags[s.Flag]) {
			if err := c.apply(s, v); err != nil {
				problems = append(problems, s.invalid(v, err))
			}
		}
	}
	if image != nil {
		c.Image, c.Dockerfile = image.reference, image.build
	} else if namesFile(c.Image) {
		// It is for the commands that work in a project.
		c.Image = ""
	}
	problems = slices.Concat(problems, c.findCredentialCommands(), c.applyPolicy(from.in, from.policy))
	c.capAtTimeout()
	return problems
}
