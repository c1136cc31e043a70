package protocol

import "net"

// AskHost sends one request from a process in a container. A host that does not answer is an Answer with code 1.
func AskHost(request Message) Answer {
	var answer Answer
	socket, err := net.Dial("unix", Socket)
	if err == nil {
		defer socket.Close()
		err = NewConn(socket).Ask(request, &answer)
	}
	if err != nil {
		return Answer{Code: 1, Error: "no answer from the host: " + err.Error()}
	}
	return answer
}
