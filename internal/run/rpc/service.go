package rpc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// The verbs of a Service.
const (
	ServiceStart = "start"
	ServiceStop  = "stop"
	ServiceLogs  = "logs"
	ServiceList  = "list"
)

// The verbs of the program that tries a listed service's probe. It first waits for the ports.
const (
	ServiceAwaitPorts = "await-ports"
	ServiceReady      = "ready"
)

// Service is a request of the `svc` command, and gets an Answer. A start without Argv is of a listed service.
type Service struct {
	Verb, Name string
	Ports      []uint16
	Argv       []protocol.Raw
	// Dir and Env are the caller's directory and all of its environment variables.
	Dir protocol.Raw
	Env []protocol.Raw
}

// Kind implements protocol.Message.
func (Service) Kind() protocol.Kind { return protocol.KindService }

const (
	maxName  = 40
	maxPorts = 16
	// maxCommand keeps a command within what can be rated.
	maxCommand = 128 << 10
)

// CheckService refuses a malformed request. The host must call it too, since any process can send one.
func CheckService(r Service) error {
	size := 0
	for _, arg := range r.Argv {
		size += len(arg) + 1
	}
	start := r.Verb == ServiceStart
	switch {
	case !slices.Contains([]string{ServiceStart, ServiceStop, ServiceLogs, ServiceList}, r.Verb):
		return errors.New("write start, logs, list or stop")
	case !start && len(r.Argv)+len(r.Ports) > 0:
		return errors.New("only start takes a port or a command")
	case r.Verb == ServiceList && r.Name != "":
		return errors.New("list takes no name")
	case r.Verb != ServiceList && CheckServiceName(r.Name) != nil:
		return CheckServiceName(r.Name)
	case len(r.Ports) > 0 && len(r.Argv) == 0:
		return errors.New("there is no command to run; put it after --")
	case size > maxCommand:
		return fmt.Errorf("the command is over %d KiB; put it in a file", maxCommand>>10)
	}
	return CheckServicePorts(r.Ports)
}

// CheckServicePorts refuses ports that one service cannot have.
func CheckServicePorts(ports []uint16) error {
	if len(ports) > maxPorts {
		return fmt.Errorf("a service may have %d ports", maxPorts)
	}
	for i, port := range ports {
		reserved := port == 0 || port == protocol.ProxyPort || port == protocol.GatewayPort
		if reserved || slices.Contains(ports[:i], port) {
			return fmt.Errorf("port %d is reserved or given twice; choose another", port)
		}
	}
	return nil
}

// CheckServiceName refuses a name that no service can have.
func CheckServiceName(name string) error {
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, foreign) {
		return fmt.Errorf("give the service a name of up to %d letters, digits, '.', '_' and '-'", maxName)
	}
	return nil
}
