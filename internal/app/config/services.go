package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/run/service"
)

const keyServices = "services"

// shortestPassword keeps a value such as "true" from being redacted wherever it occurs.
const shortestPassword = 8

func servicesSetting() Setting {
	return Setting{
		Key: keyServices, Group: GroupSandbox, Shape: List,
		Usage: "the services that run in images of their own, by name",
		field: field{set: addService}, project: serviceOfProject, redact: redactService,
	}
}

func (p *fileParser) readServices(section *yaml.Node) {
	advice := map[string]string{
		"environment": "write env",
		"healthcheck": "write its command as ready",
		"depends_on":  "services start in the order of the file",
		"build":       "build the image with docker, and name it as image",
		"volumes":     "a service sees none of your files, and keeps no data; load what it needs through its port",
	}
	for name, entry := range p.pairs(section, keyServices) {
		d, what := service.Definition{Name: name.Value}, fmt.Sprintf("%s.%.40s", keyServices, name.Value)
		readTimeout := func(what string, node *yaml.Node) {
			var err error
			if d.ReadyTimeout, err = parseDuration(node.Value); err != nil || d.ReadyTimeout <= 0 {
				p.problem(node, what+": write a time such as 30s or 5m")
			}
		}
		keys := entryKeys{
			"image": p.textInto(&d.Image), "user": p.textInto(&d.User),
			"entrypoint": p.wordsInto(&d.Entrypoint), "command": p.wordsInto(&d.Command),
			"env": p.variablesInto(&d.Env), "ports": p.listInto(&d.Ports),
			"ready": p.textInto(&d.Ready), "ready_timeout": readTimeout,
			"per_copy": p.switchInto(&d.PerCopy), "on_demand": p.switchInto(&d.OnDemand),
		}
		if entry.Kind == yaml.ScalarNode && !isNull(entry) {
			d.Image = p.scalar(what, entry)
		} else if !p.readEntry(what, entry, keys, advice) {
			continue
		}
		if slices.ContainsFunc(append([]string{d.Image}, d.Env...), hasVariable) {
			p.problem(name, what+": variables are not expanded in this file; write the value itself, "+
				"or in env only the name of a variable that is to have your value")
			continue
		}
		p.addEntry(keyServices, name, entryText(d))
	}
}

// addService replaces any earlier service of that name.
func addService(c *Config, text string) error {
	var d service.Definition
	err := json.Unmarshal([]byte(text), &d)
	for i := 0; err == nil && i < len(d.Env); i++ {
		// An image's variables may have names that a shell's cannot, such as discovery.type.
		if !strings.Contains(d.Env[i], "=") {
			d.Env[i], err = parseEnv(d.Env[i])
			if _, value, _ := strings.Cut(d.Env[i], "="); len(value) >= shortestPassword {
				c.ServiceSecrets = append(slices.Clip(c.ServiceSecrets), value)
			}
		}
	}
	if err != nil {
		return err
	} else if err := d.Check(); err != nil {
		return err
	}
	replaced := func(old service.Definition) bool { return old.Name == d.Name }
	others := slices.DeleteFunc(slices.Clone(c.Services), replaced)
	if len(others) == service.MaxDefinitions {
		return fmt.Errorf("there may be %d services; remove some", service.MaxDefinitions)
	}
	c.Services = slices.Concat(others, []service.Definition{d})
	return nil
}

// serviceOfProject refuses a service that would get one of the user's environment variables.
func serviceOfProject(text string) error {
	var d service.Definition
	err := json.Unmarshal([]byte(text), &d)
	if slices.ContainsFunc(d.Env, func(entry string) bool { return ownValue(entry) != nil }) {
		return errors.New("cannot read your environment variables; give each variable in its env a value")
	}
	return err
}

func redactService(text string) string {
	var d service.Definition
	if json.Unmarshal([]byte(text), &d) != nil {
		return hidden
	}
	d.Env = hideValues(d.Env)
	return entryText(d)
}
