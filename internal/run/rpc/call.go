package rpc

import (
	"net"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// CallHost sends one request from a process in a container. A host that does not answer is an Answer with code 1.
func CallHost(request protocol.Message) Answer {
	var answer Answer
	socket, err := net.Dial("unix", protocol.Socket)
	if err == nil {
		defer socket.Close()
		err = protocol.NewConn(socket).Ask(request, &answer)
	}
	if err != nil {
		return Answer{Code: 1, Error: "no answer from the host: " + err.Error()}
	}
	return answer
}
