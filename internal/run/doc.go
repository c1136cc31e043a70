// Package run is the tree of agents, as the host sees it. It starts no engine and opens no model: it is given a
// container.Runner and an agent.Model, so all of it can be tested on fakes.
//
// An Agent is data: an id, permissions, a workspace and a shell's state. Four types act on agents:
//
//   - Executor is the one path of every command, whoever chose it. Its Gate rates the command and gets it approved,
//     and a Grant says what the command's container may ask of the host.
//   - Meter is the one path of every model call, and keeps the budget that all agents share.
//   - Supervisor is the one life cycle of every agent below the root: Try, Land and End.
//   - Root puts each piece of the root agent's work between two checkpoints.
//
// A Loop gives one agent.Agent its Model, over the Meter, and its bash Tool, over the Executor.
package run
