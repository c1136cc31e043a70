package modeltest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
)

// Key is the API key that Ask sends, and that WantError looks for.
const Key = "sk-not-a-real-key"

// Serve starts a server on loopback for the rest of the test, and returns its URL.
func Serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// Connect returns a client of the server at url that makes no retries.
func (newClient Constructor) Connect(t *testing.T, url, key string) *model.Client {
	t.Helper()
	client, err := newClient(model.Config{BaseURL: url + "/v1/", APIKey: key, Model: "m", Retries: -1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// Ask sends Question to a new server, and returns what the client makes of the answer.
func (newClient Constructor) Ask(t *testing.T, handler http.Handler) (agent.Reply, error) {
	t.Helper()
	return newClient.Connect(t, Serve(t, handler), Key).Complete(t.Context(), Question())
}
