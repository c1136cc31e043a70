package tui

import (
	"net"
	"strconv"

	"github.com/nestbox/nestbox/internal/journal"
)

// credentialUses remembers the hosts at which each agent has used each credential.
type credentialUses map[[3]string]bool

// add returns a line for the first such use, and nothing for any other request.
func (u credentialUses) add(e *journal.Network) []string {
	use := [3]string{e.Agent, e.Credential, e.Host}
	if e.Credential == "" || e.Error != "" || u[use] {
		return nil
	}
	u[use] = true
	return []string{oneLine("used "+e.Credential+" for "+requestLine(e.Method, e.Host, e.Port, e.Path), 2*lineWidth)}
}

func requestLine(method, host string, port int, path string) string {
	if port != 443 {
		host = net.JoinHostPort(host, strconv.Itoa(port))
	}
	return method + " " + host + path
}
