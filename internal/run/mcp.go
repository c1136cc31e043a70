package run

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/mcp"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/run/service"
)

// maxRecordedArguments is how many characters of an MCP call's arguments the journal gets.
const maxRecordedArguments = 16_000

// answerMCP answers one `mcp` command that runs in the caller's container. No secret is in the answer, since a remote
// server may repeat its token.
func (e *Executor) answerMCP(
	ctx context.Context, caller *execution, request *container.Request, asked rpc.MCP,
) rpc.Answer {
	if asked.Verb == rpc.MCPServers {
		// It holds only strings.
		servers, _ := json.Marshal(e.MCP.Servers())
		return rpc.Answer{Text: string(servers)}
	}
	for _, err := range []error{rpc.CheckMCP(asked), e.MCP.Check(asked.Server)} {
		if err != nil {
			return usageAnswer(err.Error())
		}
	}
	recordResult := e.recordMCPCall(caller, asked)
	var result json.RawMessage
	// The run ends if the call cannot be put on record.
	err := e.Life.Err()
	if err == nil && caller.denied() {
		err = errors.New("a command that is rated low cannot use a server")
	} else if err == nil {
		if asked.Verb == rpc.MCPCall {
			caller.agent.seat.GoOut()
		}
		result, err = e.MCP.Do(ctx, e.mcpCaller(ctx, caller, request), asked)
	}
	recordResult(result, err)
	if err != nil {
		return rpc.Answer{Code: codeFailed, Error: e.Redactor.String(asked.Server + ": " + err.Error())}
	}
	return rpc.Answer{Text: string(e.Redactor.JSON(result))}
}

// recordMCPCall records the call of a tool, and returns what records its result. A list of tools is no call.
func (e *Executor) recordMCPCall(caller *execution, asked rpc.MCP) func(json.RawMessage, error) {
	if asked.Verb != rpc.MCPCall {
		return func(json.RawMessage, error) {}
	}
	// A secret that was cut in two would not be known.
	arguments := truncate.New(maxRecordedArguments)
	_, _ = io.WriteString(arguments, e.Redactor.String(asked.Arguments))
	id, began := int(e.mcpCalls.Add(1)), time.Now()
	e.Log.Record(caller.agent.ID, &journal.MCPCall{
		Call: caller.Call, ID: id, Server: asked.Server, Tool: asked.Tool, Arguments: arguments.String(),
	})
	return func(result json.RawMessage, err error) {
		end := &journal.MCPResult{ID: id, Bytes: len(result), DurationMS: time.Since(began).Milliseconds()}
		var outcome struct{ IsError bool }
		if err != nil {
			end.Error = truncate.Beginning(e.Redactor.String(err.Error()))
		} else if json.Unmarshal(result, &outcome) == nil && outcome.IsError {
			end.Error = "the tool reported an error"
		}
		e.Log.Record(caller.agent.ID, end)
	}
}

func (e *Executor) mcpCaller(ctx context.Context, caller *execution, request *container.Request) mcp.Caller {
	host := caller.agent.highestEqual()
	launch := func(server mcp.Server, stdin io.Reader, stdout func(log io.Writer) io.Writer) service.Launch {
		// Nothing that a model has exported reaches the server, and it starts at the workspace's root.
		a := host.forService(host.Rights, container.State{Dir: host.Workspace.Host.Location.Root}, nil)
		return service.Launch{
			Command: quoteArgv(server.Command),
			Run: func(ctx context.Context, one *service.Service, started func(container.Link)) string {
				return e.Redactor.String(e.runService(ctx, a, Command{
					Origin: FromSettings, Intent: "the MCP server " + server.Name, service: one,
					advisor: caller.advisor,
					Spec: container.Spec{
						Argv: server.Command, Env: server.Env, Stdin: stdin, Stdout: stdout(&one.Log), Stderr: &one.Log,
					},
				}, started))
			},
		}
	}
	return mcp.Caller{Services: host.Services, Launch: launch, Transport: caller.traffic.transport(ctx, request)}
}

// highestEqual returns the highest agent above a, or a itself, that has a's files and no right that a lacks. A server
// that runs for that one can do nothing for a that a could not do.
func (a *Agent) highestEqual() *Agent {
	for a.Parent != nil && a.Parent.Workspace == a.Workspace && a.Parent.Rights.Within(a.Rights) {
		a = a.Parent
	}
	return a
}

// CloseMCP ends the sessions with remote servers. No command may be running.
func (e *Executor) CloseMCP(root *Agent) {
	t := e.newTraffic(root, Command{}, root.Rights)
	// It is too late to ask for a host.
	t.approve = nil
	e.MCP.Close(t.transport(e.Life.Context(), nil))
}
