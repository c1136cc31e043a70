package scripted

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const maxRequestBytes = 256 << 20

// Server serves one script.
type Server struct {
	url     string
	script  func(Conversation) Turn
	cache   cache
	http    *http.Server
	stopped chan struct{}
}

// Start serves the script on a free port of 127.0.0.1. The script is called concurrently, once a request.
func Start(script func(Conversation) Turn) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the scripted model: %w", err)
	}
	s := &Server{url: "http://" + listener.Addr().String() + "/v1", script: script, stopped: make(chan struct{})}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // Any failure reaches the client as a refused connection.
	}()
	return s, nil
}

// URL returns the base URL for a client. It ends in /v1.
func (s *Server) URL() string {
	return s.url
}

// Close stops the server and drops its connections, those of delayed replies too.
func (s *Server) Close() {
	s.http.Close()
	<-s.stopped
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	read, known := map[string]func([]byte) (request, error){
		"/v1/chat/completions": readChat, "/v1/messages": readMessages,
	}[r.URL.Path]
	if r.Method != http.MethodPost || !known {
		writeError(w, http.StatusNotFound, "the scripted model serves only POST /v1/chat/completions and /v1/messages")
		return
	}
	req, err := readRequest(w, r, read)
	if err != nil {
		writeError(w, http.StatusBadRequest, "invalid request: "+err.Error())
		return
	}
	prompt, writeCache := s.cache.read(req.conversation.Model, req.prompt)
	turn := s.script(req.conversation)
	select {
	case <-time.After(turn.Delay):
	case <-r.Context().Done():
		return
	}
	if turn.Status != 0 {
		writeError(w, turn.Status, turn.Text)
		return
	}
	writeCache()
	req.writer.write(w, turn.withCallIDs(req.conversation), turn.usage(req.conversation, prompt))
}

func readRequest(w http.ResponseWriter, r *http.Request, read func([]byte) (request, error)) (request, error) {
	// net/http notices that a client has gone only once the body has been read to its end.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		return request{}, err
	}
	req, err := read(body)
	if err != nil {
		return request{}, err
	}
	req.conversation.Authorization = cmp.Or(r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))
	err = req.check()
	return req, err
}
