// Package orchestrator runs a tree of agents. The root agent's loop runs in this process, and every command and every
// subagent runs in a container of its own. The package holds what containers must not: the model's key, the budget and
// the journal.
//
// Get a model from [NewModel], or bring an agent.Model of your own. [Start] begins a [Run]. Give it work with
// [Run.Turn], [Run.Exec], [Run.Map], [Run.Ask], [Run.Tools] or [Run.Replay], and finish with [Run.End]. The program
// needs a Linux build of nestbox as the containers' guest: on its PATH, or named in sandbox.Options.Guest.
//
// What this package exports keeps working in later releases. Structs may gain fields, so name those that you set.
package orchestrator
