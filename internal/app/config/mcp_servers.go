package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const keyMCPServers = "mcp_servers"

// MCPServer has the fields of mcpclient.Server.
type MCPServer struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	Command     string            `json:"command,omitempty"`
	Args        []string          `json:"args,omitempty"`
	Env         []string          `json:"env,omitempty"`
	URL         string            `json:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
}

func mcpServersSetting() Setting {
	return Setting{
		Key: keyMCPServers, Group: GroupSandbox, Shape: List,
		Usage: "the MCP servers that commands can use, by name",
		field: field{set: addMCPServer}, userOnly: true, redact: redactMCPServer,
	}
}

func (p *fileParser) readMCPServers(section *yaml.Node) {
	for name, entry := range p.pairs(section, keyMCPServers) {
		s, what := MCPServer{Name: name.Value}, fmt.Sprintf("%s.%.40s", keyMCPServers, name.Value)
		var command []string
		keys := entryKeys{
			"description": p.textInto(&s.Description), "url": p.textInto(&s.URL),
			"command": p.wordsInto(&command), "args": p.listInto(&s.Args), "env": p.variablesInto(&s.Env),
			"headers": func(what string, node *yaml.Node) {
				s.Headers = map[string]string{}
				for name, text := range p.pairs(node, what) {
					s.Headers[name.Value] = p.scalar(what, text)
				}
			},
			// Other programs' files have it. The command or the url says the same.
			"type": func(what string, node *yaml.Node) {
				if node.Value == "sse" {
					p.problem(node, what+": the old SSE transport is not supported; "+
						"give the url of the server's Streamable HTTP endpoint, which often ends in /mcp")
				}
			},
		}
		if !p.readEntry(what, entry, keys, nil) {
			continue
		}
		if len(command) > 0 {
			s.Command, s.Args = command[0], slices.Concat(command[1:], s.Args)
		}
		p.addEntry(keyMCPServers, name, entryText(s))
	}
}

// addMCPServer leaves out a server whose variable is not set, so that runs which do not need it still work.
func addMCPServer(c *Config, text string) error {
	var s MCPServer
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	if (s.Command == "") == (s.URL == "") {
		return errors.New("give it either a command or a url")
	}
	var missing []string
	expand := func(text string) string { return expandVariables(text, &missing) }
	s.Command, s.URL = expand(s.Command), expand(s.URL)
	for i, arg := range s.Args {
		s.Args[i] = expand(arg)
	}
	for i, entry := range s.Env {
		if !strings.Contains(entry, "=") && !isName(entry) {
			return errors.New("write each variable of its env as NAME or NAME=VALUE")
		} else if !strings.Contains(entry, "=") {
			entry += "=${" + entry + "}"
		}
		s.Env[i] = expand(entry)
	}
	for name, header := range s.Headers {
		s.Headers[name] = expand(header)
	}
	if len(missing) > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("the MCP server %.40q is left out, since %s is not set; export it",
			s.Name, missing[0]))
		return nil
	}
	c.MCPServers = append(slices.Clip(c.MCPServers), s)
	return nil
}

// expandVariables replaces each ${NAME} and ${NAME:-DEFAULT}, and adds the names that have no value to missing. Any
// other $ stays, since a token may have one.
func expandVariables(text string, missing *[]string) string {
	before, rest, opened := strings.Cut(text, "${")
	inside, after, closed := strings.Cut(rest, "}")
	name, fallback, hasFallback := strings.Cut(inside, ":-")
	if !opened || !closed {
		return text
	} else if !isName(name) {
		return before + "${" + expandVariables(rest, missing)
	}
	value := os.Getenv(name)
	if value == "" && !hasFallback {
		*missing = append(*missing, name)
	} else if value == "" {
		value = fallback
	}
	return before + value + expandVariables(after, missing)
}

func redactMCPServer(text string) string {
	var s MCPServer
	if json.Unmarshal([]byte(text), &s) != nil {
		return hidden
	}
	s.Env = hideValues(s.Env)
	for name := range s.Headers {
		s.Headers[name] = hidden
	}
	if s.URL != "" {
		s.URL = redactURL(s.URL)
	}
	return entryText(s)
}

// checkKeyStaysOutOfServers is checkKeyStaysOut for services and for local MCP servers.
func (c *Config) checkKeyStaysOutOfServers() (problems []error) {
	check := func(what string, texts ...[]string) {
		all := strings.Join(slices.Concat(texts...), "\x00")
		if slices.ContainsFunc(c.keptOut, func(key string) bool { return strings.Contains(all, key) }) {
			problems = append(problems, fmt.Errorf("%s is given the model's key, which never enters a container; "+
				"give it another key", what))
		}
	}
	for _, d := range c.Services {
		check("the service "+d.Name, d.Env, d.Entrypoint, d.Command, []string{d.Ready})
	}
	for _, s := range c.MCPServers {
		check("the MCP server "+s.Name, s.Env, s.Args)
	}
	return problems
}
