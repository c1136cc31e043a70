package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	openai "github.com/sashabaranov/go-openai"
)

const maxRequestBytes = 256 << 20

// Server serves one script.
type Server struct {
	url     string
	script  func(Conversation) Turn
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
	if r.Method != http.MethodPost || r.URL.Path != "/v1/chat/completions" {
		writeError(w, http.StatusNotFound, "the scripted model serves only POST /v1/chat/completions")
		return
	}
	req, conversation, err := readRequest(w, r)
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	turn := s.script(conversation)
	select {
	case <-time.After(turn.Delay):
	case <-r.Context().Done():
		return
	}
	switch {
	case turn.Status != 0:
		writeError(w, turn.Status, turn.Text)
	case req.Stream:
		writeStream(w, completion(conversation, turn), req.StreamOptions != nil && req.StreamOptions.IncludeUsage)
	default:
		writeWhole(w, completion(conversation, turn))
	}
}

func readRequest(w http.ResponseWriter, r *http.Request) (openai.ChatCompletionRequest, Conversation, error) {
	var req openai.ChatCompletionRequest
	// net/http notices that a client has gone only once the body has been read to its end.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err == nil {
		err = json.Unmarshal(body, &req)
	}
	if err == nil {
		err = checkHistory(req.Messages)
	}
	if err != nil {
		return req, Conversation{}, fmt.Errorf("invalid request: %w", err)
	}
	return req, conversationOf(req, r.Header.Get("Authorization")), nil
}
