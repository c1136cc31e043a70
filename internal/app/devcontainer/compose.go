package devcontainer

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/app/shellscan"
	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/run/service"
)

// readCompose takes the image and the variables of the devcontainer's own service, and starts the others as services.
func (r *reader) readCompose(f *file) error {
	all, skipped := map[string]*composeService{}, map[string]bool{}
	var dir string
	for _, written := range f.DockerComposeFile {
		name := r.within(path.Dir(r.name), written)
		dir = cmp.Or(dir, path.Dir(name))
		if err := r.mergeCompose(name, all, skipped); err != nil {
			return fmt.Errorf("cannot read its Compose file, %s: %w", name, err)
		}
	}
	names := slices.Sorted(maps.Keys(all))
	own := all[f.Service]
	if own == nil || own.Image == "" && own.Build == nil {
		return fmt.Errorf(`"service" must name one with an image or a build, of these in its Compose file: %s`,
			strings.Join(names, ", "))
	}
	var started []string
	for _, name := range names {
		other := all[name]
		if name == f.Service || len(other.Profiles) > 0 || f.RunServices != nil &&
			!slices.Contains(f.RunServices, name) && !slices.Contains(own.DependsOn, name) {
			continue
		}
		if definition := other.definition(name); other.Build != nil || definition.Check() != nil {
			skipped["the service "+name] = true
		} else {
			r.Services, started = append(r.Services, definition), append(started, name)
		}
	}
	r.note("of Compose, not obeyed", slices.Sorted(maps.Keys(skipped)))
	r.note("these services are on localhost, and not under their names", started)
	env := map[string]*scalar{}
	for name, value := range own.Environment {
		env[name] = new(scalar(toLocalhost(name, value, started)))
	}
	maps.Copy(env, f.ContainerEnv)
	f.ContainerEnv, f.ContainerUser = env, cmp.Or(f.ContainerUser, own.User)
	if own.Build == nil {
		r.useImage(own.Image)
		return nil
	}
	context := r.within(dir, own.Build.Context)
	return r.useDockerfile(r.within(context, cmp.Or(own.Build.Dockerfile, "Dockerfile")), context,
		own.Build.Target, own.Build.Args)
}

// mergeCompose lays a file over the services so far, and adds its keys that are not obeyed to skipped.
func (r *reader) mergeCompose(name string, all map[string]*composeService, skipped map[string]bool) error {
	text, err := readText(r.root, name)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(textfile.Plain(text)), &document); err != nil {
		return err
	}
	r.interpolate(&document)
	var compose struct {
		Services map[string]yaml.Node
		Include  []yaml.Node
	}
	if err := document.Decode(&compose); err != nil {
		return err
	}
	if compose.Include != nil {
		skipped["include"] = true
	}
	for name, node := range compose.Services {
		merged := cmp.Or(all[name], &composeService{})
		if err := node.Decode(merged); err != nil {
			return err
		}
		all[name] = merged
		for key := range merged.Others {
			if !shellscan.IsOneOf(key, "restart container_name hostname networks labels init tty stdin_open links") {
				skipped[name+"."+key] = true
			}
		}
	}
	return nil
}

// interpolate gives each variable its default: the values would be the host's.
func (r *reader) interpolate(node *yaml.Node) {
	node.Value = os.Expand(node.Value, func(inner string) string {
		if inner == "$" {
			return inner
		}
		end := strings.IndexAny(inner+":", ":-?+")
		r.unread = append(r.unread, "${"+inner[:end]+"}")
		if fallback, ok := strings.CutPrefix(strings.TrimPrefix(inner[end:], ":"), "-"); ok {
			return fallback
		}
		return ""
	})
	for _, child := range node.Content {
		r.interpolate(child)
	}
}

// toLocalhost points a variable that has a service for its host at localhost.
func toLocalhost(name, value string, services []string) string {
	for _, s := range services {
		if value == s && (strings.Contains(name, "HOST") || strings.Contains(name, "SERVER")) {
			return "localhost"
		}
		host := regexp.QuoteMeta(s)
		value = regexp.MustCompile(`(@|//)`+host+`(:\d+(?:[/?,]|$)|[/?]|$)`).ReplaceAllString(value, "${1}localhost$2")
		value = regexp.MustCompile(`^`+host+`(:\d+)$`).ReplaceAllString(value, "localhost$1")
	}
	return value
}

func (s composeService) definition(name string) service.Definition {
	d := service.Definition{Name: name, Image: s.Image, User: s.User, Entrypoint: s.Entrypoint, Command: s.Command}
	for _, variable := range slices.Sorted(maps.Keys(s.Environment)) {
		d.Env = append(d.Env, variable+"="+s.Environment[variable])
	}
	for _, port := range slices.Concat(s.Expose, s.Ports) {
		if !slices.Contains(d.Ports, string(port)) && !strings.HasSuffix(string(port), "/udp") {
			d.Ports = append(d.Ports, string(port))
		}
	}
	d.Ready = string(s.Healthcheck.Test)
	return d
}
