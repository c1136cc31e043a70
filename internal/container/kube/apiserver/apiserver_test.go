package apiserver

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

func clientOf(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	kubeconfig(t, t.TempDir(), server.URL, "{token: t}")
	client, err := New("kubernetes", nil)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestAThrottledCallIsMadeAgain(t *testing.T) {
	var calls atomic.Int64
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		question, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"status": {"allowed": %t}}`, strings.Contains(string(question), `"verb":"list"`))
	})
	if allowed, err := client.Allows(t.Context(), "list", "pods"); err != nil || !allowed || calls.Load() != 2 {
		t.Errorf("got %t, %v, after %d calls", allowed, err, calls.Load())
	}
}

func TestAProgramThatWasStoppedIsNotAtFault(t *testing.T) {
	// The command is the status with which its exec ends.
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{execProtocol}})
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		_ = conn.Write(r.Context(), websocket.MessageBinary, []byte("\x02oops\n"))
		_ = conn.Write(r.Context(), websocket.MessageBinary, []byte("\x03"+r.URL.Query().Get("command")))
	})
	const exit = `{"status": "Failure", "message": "x", "details": {"causes": [{"reason": "ExitCode", "message": %q}]}}`
	for status, want := range map[string]string{
		fmt.Sprintf(exit, "127"):                      "oops (exit code 127), true",
		fmt.Sprintf(exit, "137"):                      "oops (exit code 137), false",
		`{"status": "Failure", "message": "no task"}`: "oops no task, false",
		`{"status": "Success"}`:                       "oops, true",
	} {
		process, err := client.Exec(t.Context(), "pod", status)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, process)
		_ = process.Close()
		if text, own := process.Complaint(); fmt.Sprint(text, ", ", own) != want {
			t.Errorf("%s: got %q, %t", status, text, own)
		}
	}
}
