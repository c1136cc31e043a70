package protocol

import "github.com/nestbox/nestbox/agent"

// A command's container may send Spawn, and gets an Answer. Closing the stream ends the subagent. Or it may
// send Proxy, after which the stream is a connection to the egress proxy.
//
// A subagent's container may send Join and gets its Assignment. On that stream it then sends any number of
// Complete and Call, each of which has a reply, and last its Answer, whose receipt is an empty CallResult.

// Spawn asks for a subagent.
type Spawn struct {
	Task              string
	ReadOnly, Private bool
	// Dir and Env are the caller's directory and all of its variables.
	Dir Raw
	Env []Raw
}

// Answer is how a subagent ended: with Text, or with an Error and the exit code of `agent`.
type Answer struct {
	Text  string
	Error string
	Code  int
	// Patch holds the changes of a private subagent that were not merged, for `agent` to save at PatchPath.
	Patch     []byte
	PatchPath string
}

// Proxy comes before the bytes of a connection to ProxyAddress.
type Proxy struct{}

// Join asks the host what the subagent is to do.
type Join struct{}

// Assignment is what a subagent's loop starts from.
type Assignment struct {
	System string
	Task   string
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
type CallResult struct{ Text string }

// Kind implements Message.
func (Spawn) Kind() Kind { return KindSpawn }

// Kind implements Message.
func (Answer) Kind() Kind { return KindAnswer }

// Kind implements Message.
func (Join) Kind() Kind { return KindJoin }

// Kind implements Message.
func (Assignment) Kind() Kind { return KindAssignment }

// Kind implements Message.
func (Complete) Kind() Kind { return KindComplete }

// Kind implements Message.
func (Completion) Kind() Kind { return KindCompletion }

// Kind implements Message.
func (Call) Kind() Kind { return KindCall }

// Kind implements Message.
func (CallResult) Kind() Kind { return KindCallResult }

// Kind implements Message.
func (Proxy) Kind() Kind { return KindProxy }
