package docker

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// onFakeEngine returns an Engine of the run "r" whose calls go to mux, without their API version.
func onFakeEngine(t *testing.T, mux *http.ServeMux) *Engine {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, call *http.Request) {
		out.Header().Set("Api-Version", "1.41")
		if call.URL.Path != "/_ping" {
			call.URL.Path = strings.TrimPrefix(call.URL.Path, "/v1.41")
			mux.ServeHTTP(out, call)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	for _, name := range []string{"DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_API_VERSION"} {
		t.Setenv(name, "")
	}
	e, err := Connect(t.Context(), "r")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Disconnect() })
	return e
}

func answer(body string) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write([]byte(body)) }
}
