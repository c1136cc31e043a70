package devcontainer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// composeService holds the keys that are obeyed. Compose has two ways to write most of them.
type composeService struct {
	Image, User         string
	Build               *composeBuild
	Environment         mapping
	Entrypoint, Command argv
	Ports, Expose       []containerPort
	Healthcheck         struct{ Test healthCheck }
	DependsOn           keys `yaml:"depends_on"`
	Profiles            []string
	Others              map[string]yaml.Node `yaml:",inline"`
}

type composeBuild struct {
	Context, Dockerfile, Target string
	Args                        mapping
}

func (b *composeBuild) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&b.Context)
	}
	type plain composeBuild
	return node.Decode((*plain)(b))
}

// mapping adds to what an earlier file gave. A name without a value would take the host's, and is left out.
type mapping map[string]string

func (m *mapping) UnmarshalYAML(node *yaml.Node) error {
	if *m == nil {
		*m = mapping{}
	}
	var list []string
	var named map[string]*string
	if node.Decode(&list) != nil {
		if err := node.Decode(&named); err != nil {
			return err
		}
	}
	for _, entry := range list {
		if name, value, ok := strings.Cut(entry, "="); ok {
			(*m)[name] = value
		}
	}
	for name, value := range named {
		if value != nil {
			(*m)[name] = *value
		}
	}
	return nil
}

type keys []string

func (k *keys) UnmarshalYAML(node *yaml.Node) error {
	var named map[string]yaml.Node
	if node.Decode(&named) != nil {
		return node.Decode((*[]string)(k))
	}
	*k = slices.Collect(maps.Keys(named))
	return nil
}

// argv is a list, or a string that is split into words and given to no shell.
type argv []string

func (a *argv) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(a))
	}
	*a = nil
	for _, word := range regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`).FindAllString(node.Value, -1) {
		*a = append(*a, regexp.MustCompile(`"([^"]*)"|'([^']*)'`).ReplaceAllString(word, "$1$2"))
	}
	return nil
}

// containerPort is the port on which a service listens, which is the one that its neighbours use.
type containerPort string

func (p *containerPort) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*p = containerPort(node.Value[strings.LastIndex(node.Value, ":")+1:])
		return nil
	}
	var long struct{ Target string }
	err := node.Decode(&long)
	*p = containerPort(long.Target)
	return err
}

// healthCheck is a shell's command.
type healthCheck string

func (h *healthCheck) UnmarshalYAML(node *yaml.Node) error {
	var words []string
	if node.Decode(&words) != nil || len(words) == 0 {
		*h = healthCheck(node.Value)
		return nil //nolint:nilerr // What is no list is a string.
	}
	if words[0] == "CMD" {
		for i, word := range words {
			words[i] = quote(word)
		}
	}
	*h = healthCheck(strings.Join(words[1:], " "))
	return nil
}
