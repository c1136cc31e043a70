package guestcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

const serviceUsage = `usage: svc start NAME [--port N]... -- COMMAND [ARGUMENT...]
       svc start NAME    (a service from an image, which the user has listed)
       svc logs NAME
       svc list
       svc stop NAME

A service runs in a container of its own, in this directory and with these variables, ` +
	`until it is stopped or its agent ends.
Its ports appear on localhost, in this command and in later ones. start waits until they are open.
  svc start web --port 8000 -- python3 -m http.server 8000
  svc start api --port 3000 -- bash -c 'npm run build && npm start'
`

// Service is the `svc` command. It returns the exit code.
func Service(args []string, stdout, stderr io.Writer) int {
	request, err := parseService(args)
	if errors.Is(err, errHelp) {
		_, _ = io.WriteString(stdout, serviceUsage)
		return 0
	} else if err != nil {
		_, _ = fmt.Fprintf(stderr, "svc: %v\n%s", err, serviceUsage)
		return 2
	}
	// A directory that is gone leaves the service at the workspace's root.
	dir, _ := os.Getwd()
	request.Dir, request.Env = protocol.Raw(dir), protocol.Convert[protocol.Raw](os.Environ())
	answer := rpc.CallHost(request)
	if answer.Text != "" {
		_, _ = io.WriteString(stdout, strings.TrimSuffix(answer.Text, "\n")+"\n")
	}
	if answer.Error != "" {
		_, _ = fmt.Fprintf(stderr, "svc: %s\n", answer.Error)
	}
	return answer.Code
}

func parseService(args []string) (request rpc.Service, err error) {
	if i := slices.Index(args, "--"); i >= 0 {
		args, request.Argv = args[:i], protocol.Convert[protocol.Raw](args[i+1:])
	}
	var words []string
	for i := 0; i < len(args); i++ {
		switch flag, value, joined := strings.Cut(args[i], "="); {
		case flag == "--help", flag == "-h", i == 0 && flag == "help":
			return request, errHelp
		case flag == "--port", flag == "-p":
			if !joined && i+1 < len(args) {
				i++
				value = args[i]
			}
			port, err := strconv.ParseUint(value, 10, 16)
			if err != nil {
				return request, fmt.Errorf("--port takes a number from 1 to 65535, not %q", value)
			}
			request.Ports = append(request.Ports, uint16(port))
		case len(words) == 2 && words[0] == rpc.ServiceStart:
			return request, errors.New("put -- before the command")
		case strings.HasPrefix(flag, "-"):
			return request, fmt.Errorf("unknown option %s", flag)
		case len(words) == 2:
			return request, errors.New("give one name")
		default:
			words = append(words, args[i])
		}
	}
	words = append(words, "", "")
	request.Verb, request.Name = words[0], words[1]
	return request, rpc.CheckService(request)
}
