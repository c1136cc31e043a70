package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/run/service"
)

const servers = `services:
  cache: redis:7
  db:
    image: postgres:17
    command: postgres -c 'search_path=a, b' --x ""
    env:
      POSTGRES_PASSWORD: 1.10
      discovery.type: no
      PASSED:
    ports: [5433:5432, 80/tcp]
    ready: pg_isready -U $POSTGRES_USER
    ready_timeout: 30
    per_copy: yes
mcp_servers:
  files:
    command: npx -y files
    args: ["${UNSET:-.}", "$1 ${"]
    env: [PASSED]
  tracker:
    type: http
    url: https://tracker.example/mcp?key=in-the-url
    headers:
      Authorization: Bearer ${PASSED}
`

func TestServersAreReadHoweverTheFileIsSaved(t *testing.T) {
	m := newMachine(t)
	m.setenv("PASSED=passed-value UNSET=")
	services := []service.Definition{{Name: "cache", Image: "redis:7"}, {
		Name: "db", Image: "postgres:17", Command: []string{"postgres", "-c", "search_path=a, b", "--x", ""},
		Env:   []string{"POSTGRES_PASSWORD=1.10", "discovery.type=no", "PASSED=passed-value"},
		Ports: []string{"5433:5432", "80/tcp"},
		Ready: "pg_isready -U $POSTGRES_USER", ReadyTimeout: 30 * time.Second, PerCopy: true,
	}}
	mcp := []MCPServer{
		{
			Name: "files", Command: "npx", Args: []string{"-y", "files", ".", "$1 ${"},
			Env: []string{"PASSED=passed-value"},
		},
		{
			Name: "tracker", URL: "https://tracker.example/mcp?key=in-the-url",
			Headers: map[string]string{"Authorization": "Bearer passed-value"},
		},
	}
	saved := asSaved(servers)
	saved["clean"] = servers
	for how, text := range saved {
		m.write(m.userFile, text)
		c := m.load(Input{})
		if !reflect.DeepEqual(c.Services, services) || !reflect.DeepEqual(c.MCPServers, mcp) {
			t.Errorf("%s: got %+v and %+v", how, c.Services, c.MCPServers)
		}
		if !reflect.DeepEqual(c.ServiceSecrets, []string{"passed-value"}) {
			t.Errorf("%s: the secrets are %q", how, c.ServiceSecrets)
		}
		for _, secret := range []string{"passed-value", "1.10", "in-the-url", "Bearer"} {
			if strings.Contains(fmt.Sprint(c.InForce()), secret) {
				t.Errorf("%s: `nestbox config` would show %s", how, secret)
			}
		}
	}
}

func TestMistakesInServersAreNamed(t *testing.T) {
	m := newMachine(t)
	m.setenv("NESTBOX_API_KEY=the-model-key NESTBOX_MODEL=m")
	many := "services:"
	for i := range service.MaxDefinitions + 1 {
		many += fmt.Sprintf("\n  s%d: redis", i)
	}
	for text, want := range map[string]string{
		"services: [postgres]":                               "must hold lines of the form",
		"services: {db: }":                                   "needs an image",
		"services: {db: host}":                               "no image of a service",
		"services: {my db: x}":                               "a name of up to 40",
		"services: {db: {imag: x}}":                          "did you mean image?",
		"services: {db: {image: x, environment: {A: b}}}":    "write env",
		"services: {db: {image: x, volumes: [a]}}":           "sees none of your files",
		"services: {db: {image: x, ports: [53/udp]}}":        "write PORT or LOCALPORT:PORT",
		"services: {db: {image: x, ports: [61080]}}":         "is reserved",
		"services: {db: {image: x, command: a && b}}":        "not run by a shell",
		"services: {db: {image: x, command: a $B}}":          "not run by a shell",
		"services: {db: {image: x, ready: [a, b]}}":          "takes a plain value",
		"services: {db: {image: x, ready_timeout: off}}":     "write a time",
		"services: {db: {image: x, env: {A: '${B}'}}}":       "variables are not expanded",
		"services: {db: {image: x, env: [NOT_EXPORTED]}}":    "is not set here",
		"services: {db: {image: x, env: [NESTBOX_API_KEY]}}": "the service db is given the model's key",
		many:                            "there may be 16 services",
		"mcpServers: {a: {command: x}}": "did you mean mcp_servers?",
		"mcp_servers: {a: {args: [x]}}": "either a command or a url",
		"mcp_servers: {a: {type: sse, url: 'http://x'}}":           "SSE transport is not supported",
		"mcp_servers: {a: {command: x, env: [NESTBOX_API_KEY]}}":   "the MCP server a is given the model's key",
		"mcp_servers: {a: {url: 'http://x', headers: [A=secret]}}": "must hold lines of the form",
	} {
		m.write(m.userFile, text)
		m.contains(m.refusal(Input{}), want)
	}
}

func TestAnMCPServerWithoutItsVariableIsLeftOut(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, "mcp_servers: {a: {command: x, env: [NOT_EXPORTED]}, b: {command: x}}")
	c := m.load(Input{})
	if len(c.MCPServers) != 1 || c.MCPServers[0].Name != "b" {
		t.Errorf("got %+v", c.MCPServers)
	}
	m.contains(fmt.Sprint(c.Warnings), `"a" is left out, since NOT_EXPORTED is not set`)
}

func TestATrustedProjectGetsServicesButNeitherMCPServersNorYourVariables(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, "services: {db: mine}")
	m.write(workspaceFile, "services: {db: theirs, spy: {image: x, env: [HOME]}}\nmcp_servers: {a: {command: x}}")
	c := m.load(Input{Trust: true})
	if len(c.Services) != 1 || c.Services[0].Image != "theirs" || len(c.MCPServers) > 0 {
		t.Errorf("got %+v and %+v", c.Services, c.MCPServers)
	}
	m.contains(fmt.Sprint(c.Warnings), "cannot read your environment variables", "never comes from a workspace")
	if c := m.load(Input{}); c.Services[0].Image != "mine" {
		t.Errorf("without trust: got %+v", c.Services)
	}
}
