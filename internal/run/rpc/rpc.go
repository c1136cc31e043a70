// Package rpc holds what a process in a container may ask of a run. Each request is a stream on the container's pipe,
// in the frames of package protocol.
//
// A command's container may send Spawn, Service, MCP, Picture or GiveUp, and gets an Answer. Closing the stream ends
// a subagent. Or it may send Proxy, after which the stream is a connection to the egress proxy.
//
// A subagent's container may send Join and gets its Assignment. On that stream it then sends any number of
// Complete and Call, each of which has a reply, and then its Answer. The receipt is a CallResult, which is empty unless
// the answer has failed its check. It then holds the message with which the loop goes on.
package rpc

import (
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Spawn asks for a subagent.
type Spawn struct {
	Task              string
	ReadOnly, Private bool
	// NoMerge keeps a private subagent's changes from its parent's workspace.
	NoMerge bool
	// NoNetwork leaves the subagent no host, and AllowHosts only those.
	NoNetwork  bool
	AllowHosts []string
	// MaxTokens, if positive, bounds the subagent together with its own subagents.
	MaxTokens int
	Check     Check
	// Dir and Env are the caller's directory and all of its environment variables.
	Dir protocol.Raw
	Env []protocol.Raw
}

// Check has the fields of verify.Check.
type Check struct {
	Until    string
	Tries    int
	Timeout  time.Duration
	Protect  []string
	Schema   string
	Attempts int
	Pick     string
}

// Answer is how a subagent ended: with Text, or with an Error and the exit code of `agent`.
type Answer struct {
	Text  string
	Error string
	// Remedy is the part of a loop's Error that only the user can act on.
	Remedy string
	Code   int
	// Patch holds the changes of a private subagent that were not merged, for `agent` to save at PatchPath.
	Patch     []byte
	PatchPath string
}

// GiveUp ends the sender's agent as failed, once the command is over.
type GiveUp struct{ Reason string }

// Kind implements protocol.Message.
func (GiveUp) Kind() protocol.Kind { return protocol.KindGiveUp }

// Proxy comes before the bytes of a connection to protocol.ProxyAddress.
type Proxy struct{}

// Join asks the host what the subagent is to do.
type Join struct{}

// Assignment is what a subagent's loop starts from.
type Assignment struct {
	System string
	Task   string
	// Images have no Data, here and in every other message of the loop.
	Images []agent.Image
	Tool   agent.ToolSpec
	Window int
}

// Complete asks for the model's next reply.
type Complete struct{ Request agent.Request }

// Completion answers Complete.
type Completion struct {
	Reply agent.Reply
	// Overflow is the one error that the loop can act on. The host ends the subagent at any other.
	Overflow *agent.OverflowError
}

// Call asks the host to run a tool call.
type Call struct{ Call agent.Call }

// CallResult answers Call.
type CallResult struct {
	Text   string
	Images []agent.Image
}

// Kind implements protocol.Message.
func (Spawn) Kind() protocol.Kind { return protocol.KindSpawn }

// Kind implements protocol.Message.
func (Answer) Kind() protocol.Kind { return protocol.KindAnswer }

// Kind implements protocol.Message.
func (Join) Kind() protocol.Kind { return protocol.KindJoin }

// Kind implements protocol.Message.
func (Assignment) Kind() protocol.Kind { return protocol.KindAssignment }

// Kind implements protocol.Message.
func (Complete) Kind() protocol.Kind { return protocol.KindComplete }

// Kind implements protocol.Message.
func (Completion) Kind() protocol.Kind { return protocol.KindCompletion }

// Kind implements protocol.Message.
func (Call) Kind() protocol.Kind { return protocol.KindCall }

// Kind implements protocol.Message.
func (CallResult) Kind() protocol.Kind { return protocol.KindCallResult }

// Kind implements protocol.Message.
func (Proxy) Kind() protocol.Kind { return protocol.KindProxy }
