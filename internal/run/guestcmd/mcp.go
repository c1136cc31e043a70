package guestcmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

const mcpUsage = `usage: mcp list [SERVER]                 the tools of all servers, or of one
       mcp describe SERVER TOOL          what a tool does, and the schema of its arguments
       mcp call SERVER TOOL [JSON | -]   call it; - reads the arguments from stdin

Uses the MCP servers that the user has given this run. call prints the result's text, and saves pictures and other
files in /tmp. With --json, each prints what the server sent. The exit code is 1 if the tool fails.
  mcp call github search_issues '{"query": "is:open crash"}' | jq .
`

// mcpCommand is one `mcp` command.
type mcpCommand struct {
	// ask sends a request to the host.
	ask            func(protocol.Message) rpc.Answer
	stdin          io.Reader
	stdout, stderr io.Writer
	// raw prints the server's JSON.
	raw bool
}

// mcpError is a failure with its exit code.
type mcpError struct {
	text string
	code int
}

func (e mcpError) Error() string { return e.text }

// MCP is the `mcp` command. It returns the exit code.
func MCP(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	own := []string{"list", "describe", "call", "help", "--help", "-h", "--json"}
	if len(args) > 0 && !slices.Contains(own, args[0]) {
		runNamesake(args)
	}
	return mcpCommand{ask: rpc.CallHost, stdin: stdin, stdout: stdout, stderr: stderr}.run(args)
}

// runNamesake becomes the next `mcp` on the PATH, if there is one. Python's MCP package has a command of that name.
func runNamesake(args []string) {
	self, _ := os.Stat(protocol.GuestPath)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, protocol.CommandMCP)
		if found, err := os.Stat(path); err == nil && !os.SameFile(found, self) {
			_ = syscall.Exec(path, append([]string{path}, args...), os.Environ())
		}
	}
}

func (c mcpCommand) run(args []string) int {
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") || len(args) > 0 && args[0] == "help" {
		_, _ = io.WriteString(c.stdout, mcpUsage)
		return 0
	}
	c.raw = slices.Contains(args, "--json")
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--json" })
	var err error
	switch verb := strings.Join(args[:min(len(args), 1)], ""); {
	case verb == "list" && len(args) <= 2:
		err = c.list(args[1:])
	case verb == "describe" && len(args) == 3:
		err = c.describe(args[1], args[2])
	case verb == "call" && (len(args) == 3 || len(args) == 4):
		err = c.call(args[1], args[2], append(args, "{}")[3])
	default:
		_, _ = io.WriteString(c.stderr, mcpUsage)
		return 2
	}
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintf(c.stderr, "mcp: %v\n", err)
	if failure, ok := errors.AsType[mcpError](err); ok {
		return failure.code
	}
	return 1
}

// fetch returns the JSON of the host's answer.
func (c mcpCommand) fetch(request rpc.MCP) ([]byte, error) {
	if err := rpc.CheckMCP(request); err != nil {
		return nil, mcpError{err.Error(), 2}
	}
	answer := c.ask(request)
	if answer.Code != 0 {
		return nil, mcpError{answer.Error, answer.Code}
	}
	return []byte(answer.Text), nil
}

// list goes on after a server that fails.
func (c mcpCommand) list(names []string) error {
	if len(names) == 0 {
		var servers []rpc.MCPServer
		text, err := c.fetch(rpc.MCP{Verb: rpc.MCPServers})
		if err != nil || json.Unmarshal(text, &servers) != nil || len(servers) == 0 {
			return errors.Join(err, errors.New("the user has given this run no MCP servers"))
		}
		for _, server := range servers {
			names = append(names, server.Name)
		}
	}
	tools, problems := make([][]mcpTool, len(names)), make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { tools[i], problems[i] = c.tools(name) })
	}
	asking.Wait()
	for i, name := range names {
		for _, tool := range tools[i] {
			if c.raw {
				server, _ := json.Marshal(name)
				_, _ = fmt.Fprintf(c.stdout, "{\"server\":%s,\"tool\":%s}\n", server, tool.raw)
			} else {
				_, _ = fmt.Fprintln(c.stdout, strings.TrimSpace(name+" "+tool.Name+"  "+tool.summary()))
			}
		}
	}
	return errors.Join(problems...)
}

func (c mcpCommand) tools(server string) ([]mcpTool, error) {
	text, err := c.fetch(rpc.MCP{Verb: rpc.MCPTools, Server: server})
	if err != nil {
		return nil, err
	}
	return parseTools(text)
}

func (c mcpCommand) describe(server, name string) error {
	tools, err := c.tools(server)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(tools, func(tool mcpTool) bool { return tool.Name == name })
	switch {
	case i < 0:
		return mcpError{fmt.Sprintf("%s has no tool %q; `mcp list %[1]s` shows those that it has", server, name), 2}
	case c.raw:
		_, err = fmt.Fprintf(c.stdout, "%s\n", tools[i].raw)
	default:
		_, err = io.WriteString(c.stdout, tools[i].describe())
	}
	return err
}

func (c mcpCommand) call(server, tool, arguments string) error {
	if arguments == "-" {
		data, err := io.ReadAll(io.LimitReader(c.stdin, rpc.MaxMCPArguments+1))
		arguments = string(data)
		if err == nil && len(data) <= rpc.MaxMCPArguments {
			arguments, err = textfile.Decode(data)
		}
		if err != nil {
			return mcpError{"cannot read the arguments: " + err.Error(), 2}
		}
	}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(arguments)) == nil {
		arguments = compact.String()
	}
	text, err := c.fetch(rpc.MCP{Verb: rpc.MCPCall, Server: server, Tool: tool, Arguments: arguments})
	if err != nil {
		return err
	}
	var result mcpResult
	if err := json.Unmarshal(text, &result); err != nil {
		return fmt.Errorf("cannot read the result: %w", err)
	}
	if c.raw {
		_, err = fmt.Fprintf(c.stdout, "%s\n", text)
	} else {
		err = result.print(c.stdout, os.TempDir())
	}
	if err == nil && result.IsError {
		err = fmt.Errorf("%s has failed", tool)
	}
	return err
}
