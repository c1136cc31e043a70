// Package devcontainer reads a devcontainer.json as an image and the commands that set it up. It runs nothing, reads
// no file outside the workspace and no environment variable, and names all that it does not obey.
package devcontainer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
	"github.com/nestbox/nestbox/internal/run/service"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

const (
	// maxFileSize bounds devcontainer.json, and each file that it names.
	maxFileSize = 256 << 10
	maxBrackets = 5000
)

// Container is what a devcontainer.json asks for.
type Container struct {
	// Image is a reference, unless there is a Build.
	Image string
	Build *dockerfile.Build
	User  string
	// Setup, Install and Start are shell scripts for the phases of those names, and Hosts are for the first two.
	Setup, Install, Start, Hosts []string
	Services                     []service.Definition
	// Shown says in the file's own terms all that is obeyed, but for the Build.
	Shown []string
	// Notes name what is not obeyed.
	Notes []string
}

// file holds the properties that are obeyed.
type file struct {
	Image string
	Build struct {
		Dockerfile, Context, Target string
		Args                        map[string]scalar
	}
	// DockerFile and Context are the older form of Build.
	DockerFile, Context string

	DockerComposeFile stringOrList
	Service           string
	RunServices       []string

	ContainerEnv, RemoteEnv                 map[string]*scalar
	ContainerUser, RemoteUser, UserEnvProbe string
	WorkspaceFolder                         string

	OnCreateCommand, UpdateContentCommand, PostCreateCommand, PostStartCommand commands
}

// Find returns the paths, from root, of the first of the specification's places that has any.
func Find(root string) []string {
	for _, glob := range []string{
		".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/*/devcontainer.json",
	} {
		if found, _ := fs.Glob(os.DirFS(root), glob); found != nil {
			return found
		}
	}
	return nil
}

// reader holds what is gathered while one devcontainer.json is read. Names of files are from root.
type reader struct {
	root, name string
	// dir is where commands start, and folder is the path at which they expect the root.
	dir, folder string
	// unread are the host's variables that were asked for.
	unread []string
	Container
}

// Read reads the file with the given name below root.
func Read(root, name string) (Container, error) {
	r := &reader{root: root, name: name, dir: root}
	if err := r.read(); err != nil {
		return Container{}, fmt.Errorf("%s: %w", filepath.Join(root, name), err)
	}
	return r.Container, nil
}

func (r *reader) read() error {
	text, err := readText(r.root, r.name)
	if err != nil {
		return err
	}
	f, properties, err := decode(text)
	if err != nil {
		return err
	}
	r.place(f.WorkspaceFolder)
	if err := r.chooseImage(&f); err != nil {
		return err
	}
	r.User = r.substitute(cmp.Or(f.RemoteUser, f.ContainerUser), asText)
	if r.User != "" {
		r.show("user", r.User)
	}
	r.addCommands(f)
	r.nameTheRest(properties)
	return nil
}

func (r *reader) show(property, value string) { r.Shown = append(r.Shown, property+": "+value) }

func readText(root, name string) (string, error) {
	data, more, err := locate.ReadFile(root, name, maxFileSize)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", pathErr.Err
	} else if err != nil {
		return "", err
	} else if more {
		return "", fmt.Errorf("it is larger than %d KiB, which is the limit; shorten it", maxFileSize>>10)
	}
	return textfile.Decode(data)
}

func decode(text string) (f file, properties map[string]json.RawMessage, err error) {
	// The parser would recurse as deep as they are nested.
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return f, nil, fmt.Errorf("it has more than %d objects and arrays, which is the limit", maxBrackets)
	}
	// A comment must end with a newline.
	data, err := hujson.Standardize([]byte(textfile.Plain(text) + "\n"))
	if err != nil {
		return f, nil, fmt.Errorf("%s; the file must be JSON, which may have comments and trailing commas",
			strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if err = json.Unmarshal(data, &properties); err != nil {
		return f, nil, errors.New("the file must hold one object, in { }")
	}
	err = json.Unmarshal(data, &f)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s; see the specification at containers.dev", wrong.Field, wrong.Value)
	}
	return f, properties, err
}

// place works out where the container would have the workspace. A workspaceFolder below the usual place chooses a
// directory of the project.
func (r *reader) place(workspaceFolder string) {
	r.folder = "/workspaces/" + filepath.Base(r.root)
	workspaceFolder = path.Clean(r.substitute(workspaceFolder, asText))
	if below, ok := strings.CutPrefix(workspaceFolder, r.folder+"/"); ok {
		r.dir = filepath.Join(r.root, below)
		r.show("workspaceFolder", below)
	} else if path.IsAbs(workspaceFolder) && workspaceFolder != "/" {
		r.folder = workspaceFolder
		r.show("workspaceFolder", r.folder)
	}
}

func (r *reader) chooseImage(f *file) error {
	switch name := cmp.Or(f.Build.Dockerfile, f.DockerFile); {
	case len(f.DockerComposeFile) > 0:
		return r.readCompose(f)
	case name != "":
		args := map[string]string{}
		for _, arg := range slices.Sorted(maps.Keys(f.Build.Args)) {
			args[arg] = r.substitute(string(f.Build.Args[arg]), asText)
		}
		dir := path.Dir(r.name)
		context := r.within(dir, cmp.Or(f.Build.Context, f.Context))
		return r.useDockerfile(r.within(dir, name), context, r.substitute(f.Build.Target, asText), args)
	case f.Image == "":
		return errors.New(`it names no image; give it "image", "build" with a "dockerfile", or "dockerComposeFile"`)
	}
	ref := r.substitute(f.Image, asText)
	if ref == "" {
		return errors.New(`its "image" is a variable of the host, which is never read; give that a default`)
	}
	r.useImage(ref)
	return nil
}

// useImage keeps a reference from being taken for one of nestbox's own names.
func (r *reader) useImage(ref string) {
	r.Image = ref
	if ref == "host" || ref == "toolbox" {
		r.Image += ":latest"
	}
	r.show("image", r.Image)
}

// within returns the name from the root of a path that is written in a file of dir. It may lead out of the root.
func (r *reader) within(dir, written string) string {
	written = strings.ReplaceAll(r.substitute(written, asText), `\`, "/")
	if !filepath.IsAbs(written) {
		return path.Join(dir, written)
	}
	name, _ := filepath.Rel(r.root, written)
	return name
}

func (r *reader) useDockerfile(name, context, target string, args map[string]string) error {
	text, err := readText(r.root, name)
	if err != nil {
		return fmt.Errorf("cannot read its Dockerfile, %s, in the workspace: %w", name, err)
	}
	dir, err := locate.Resolve(filepath.Join(r.root, context))
	if err != nil || !locate.Within(dir, r.root) {
		return fmt.Errorf("its build context, %s, must be a directory in the workspace", context)
	}
	r.Build = &dockerfile.Build{Path: filepath.Join(r.root, name), Text: text, Context: dir, Target: target, Args: args}
	return nil
}

// scalar is a string, which people also write as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.IndexByte(`"[{n`, data[0]) >= 0 {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

type stringOrList []string

func (l *stringOrList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}
