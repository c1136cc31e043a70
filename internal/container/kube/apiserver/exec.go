package apiserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/nestbox/nestbox/internal/base/urlerror"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

// In this protocol each message starts with the number of its channel. The later one adds only a way to close stdin,
// for which the API server has to translate every message.
const execProtocol = "v4.channel.k8s.io"

const (
	channelStdin = iota
	channelStdout
	channelStderr
	channelStatus
)

const (
	maxWrite   = 128 << 10
	maxMessage = 1 << 20
	// maxComplaint bounds what is kept of a process's stderr.
	maxComplaint = 2000
)

// Process is a program in a worker's container, with its stdin and stdout. Unlike an attached container's, its output
// goes to no log. One goroutine may read while another writes.
type Process struct {
	conn *websocket.Conn
	// stdout is the rest of the current message.
	stdout io.Reader

	mu        sync.Mutex
	complaint []byte
	// stopped is set if the program was killed, or the node could not run it.
	stopped bool
}

// Exec starts a program in a worker's container. ctx bounds this call alone.
func (c *Client) Exec(ctx context.Context, pod string, command ...string) (*Process, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	query := url.Values{
		"container": {podspec.Container}, "command": command, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"},
	}
	options := &websocket.DialOptions{HTTPClient: c.web, Subprotocols: []string{execProtocol}}
	//nolint:bodyclose // The library closes it.
	conn, resp, err := websocket.Dial(ctx, c.url("pods/"+pod+"/exec", query), options)
	if err != nil && resp != nil && resp.StatusCode != http.StatusSwitchingProtocols {
		return nil, refusalOf(resp)
	} else if err != nil {
		return nil, urlerror.Cause(err)
	}
	conn.SetReadLimit(maxMessage)
	return &Process{conn: conn}, nil
}

func (p *Process) Read(data []byte) (int, error) {
	for {
		if p.stdout != nil {
			n, err := p.stdout.Read(data)
			if errors.Is(err, io.EOF) {
				p.stdout, err = nil, nil
			}
			if n > 0 || err != nil {
				return n, err
			}
		} else if err := p.nextMessage(); err != nil {
			return 0, err
		}
	}
}

func (p *Process) nextMessage() error {
	_, message, err := p.conn.Reader(context.Background())
	if err != nil {
		return err
	}
	var channel [1]byte
	if _, err := io.ReadFull(message, channel[:]); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	if channel[0] == channelStdout {
		p.stdout = message
		return nil
	}
	text, err := io.ReadAll(message)
	p.mu.Lock()
	defer p.mu.Unlock()
	var end exitStatus
	if channel[0] == channelStatus && json.Unmarshal(text, &end) == nil {
		// The process has ended, though the connection stays open if it has left stdin unread.
		text, err = []byte(end.Message), io.EOF
		code := end.code()
		if code != "" {
			// The message would quote the whole command.
			text = []byte(" (exit code " + code + ")")
		}
		p.stopped = code == killed || code == "" && end.Status == "Failure"
	}
	p.complaint = append(p.complaint, text[:min(len(text), maxComplaint-len(p.complaint))]...)
	return err
}

// exitStatus is the last message of an exec.
type exitStatus struct {
	Status, Message string
	Details         struct {
		Causes []struct{ Reason, Message string }
	}
}

// killed is the exit code of all processes of a container whose first one has ended.
const killed = "137"

// code returns an exit code other than zero, or "".
func (s exitStatus) code() string {
	for _, cause := range s.Details.Causes {
		if cause.Reason == "ExitCode" {
			return cause.Message
		}
	}
	return ""
}

func (p *Process) Write(data []byte) (written int, err error) {
	for written < len(data) {
		part := data[written:min(len(data), written+maxWrite)]
		message := append([]byte{channelStdin}, part...)
		if err := p.conn.Write(context.Background(), websocket.MessageBinary, message); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

// Close cuts the connection, so that the program reads EOF.
func (p *Process) Close() error { return p.conn.CloseNow() }

// Complaint returns the start of what has been read of the program's stderr and its exit status. own is false if
// the program is not at fault.
func (p *Process) Complaint() (text string, own bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(strings.Fields(string(p.complaint)), " "), !p.stopped
}
