// Package guest is PID 1 of every container. It waits for one command from the host, runs it, reports how it
// ended, and relays the command's requests to the host. It decides nothing: limits and policy are the host's.
package guest
