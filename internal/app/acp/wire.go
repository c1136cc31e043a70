package acp

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// maxMessage is the longest line that the SDK reads, with its line break.
const maxMessage = 10 << 20

// wire is the connection as the SDK sees it. It answers a request that is too long for the SDK, which would end the
// connection, and with it every session.
type wire struct {
	in *bufio.Reader
	// unread is the rest of the line that is being read.
	unread []byte
	// failure is why reading has ended, unless that is the end of the input.
	failure error

	mu  sync.Mutex
	out io.Writer
}

func newWire(in io.Reader, out io.Writer) *wire { return &wire{in: bufio.NewReader(in), out: out} }

// Write takes one whole message.
func (w *wire) Write(message []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(message)
}

func (w *wire) Read(p []byte) (int, error) {
	for len(w.unread) == 0 {
		line, err := textfile.ReadLine(w.in, textfile.MaxRecord)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			w.failure = fmt.Errorf("cannot read the editor's message: %w", err)
			return 0, err
		case len(line) == 0:
			return 0, io.EOF
		case len(line) >= maxMessage:
			w.refuse(line)
		default:
			w.unread = line
		}
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// refuse answers a message with an error, if it is a request.
func (w *wire) refuse(message []byte) {
	var request struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
	}
	if json.Unmarshal(message, &request) != nil || request.ID == nil || request.Method == "" {
		return
	}
	failure := sdk.NewInvalidParams(nil)
	failure.Message = fmt.Sprintf("this message is over the limit of %d MiB; send fewer or smaller pictures, "+
		"or save them in the workspace and mention them", maxMessage>>20)
	// This fails only once the editor has left.
	_ = json.NewEncoder(w).Encode(struct {
		Version string            `json:"jsonrpc"`
		ID      json.RawMessage   `json:"id"`
		Error   *sdk.RequestError `json:"error"`
	}{"2.0", request.ID, failure})
}
